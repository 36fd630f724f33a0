// A link that is followed from another site arrives without the cookie, even if there is one, and
// the server never sees the step that a link names. This sees to both.

const next = document.querySelector("input[name=next]");

if (next instanceof HTMLInputElement && location.pathname !== "/sign-in") {
  next.value += location.hash;
  // If the server cannot be reached, the form stays.
  const answer = await fetch("/console/head").catch(() => null);
  if (answer?.ok) location.replace(`/sign-in?${new URLSearchParams({ next: next.value })}`);
}
