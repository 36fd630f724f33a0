"""An OpenAI Agents SDK agent with a tool behind weftlog. Its model is a fake.

pip install openai-agents
export WEFTLOG_URL=http://127.0.0.1:7878 WEFTLOG_TOKEN=...  # an agent's token
python openai_agents_gate.py api prod
"""

import functools
import inspect
import os
import sys
from collections.abc import Awaitable, Callable
from typing import Any, ParamSpec

import httpx2
from agents import Agent, RunConfig, Runner, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call

URL, TOKEN = os.environ["WEFTLOG_URL"], os.environ["WEFTLOG_TOKEN"]
WAIT_SECS = 300
P = ParamSpec("P")


async def post(route: str, **body: object) -> dict[str, Any]:
    """weftlog's answer. No answer counts as a refusal."""
    try:
        async with httpx2.AsyncClient(timeout=WAIT_SECS + 30) as client:
            response = await client.post(
                f"{URL}/v1/request/{route}",
                json=body,
                headers={"Authorization": f"Bearer {TOKEN}"},
            )
        return dict(response.json())
    except (httpx2.HTTPError, ValueError) as error:
        return {"ok": False, "message": f"weftlog did not answer: {error}"}


def gate(run: Callable[P, Awaitable[str]]) -> Callable[P, Awaitable[str]]:
    """Gates a tool whose arguments are JSON values."""

    @functools.wraps(run)
    async def gated(*args: P.args, **kwargs: P.kwargs) -> str:
        named = inspect.signature(run).bind(*args, **kwargs).arguments
        answer = await post("tool", name=run.__name__, args=named, wait=WAIT_SECS)
        if answer.get("ok") is not True:
            return f"Not run: {answer.get('message')}"
        try:
            output = await run(*args, **kwargs)
        except Exception as error:
            await post("done", id=answer["request"], failed=True, output=str(error))
            raise
        await post("done", id=answer["request"], ok=True, output=output)
        return output

    return gated


@function_tool
@gate
async def deploy(service: str, env: str) -> str:
    """Deploys a service."""
    print(f"Deploying {service} to {env}")
    if service not in ("api", "web"):
        raise ValueError(f"there is no service {service}")
    return f"{service} is live in {env}"


def main(service: str, env: str) -> None:
    call = function_call("deploy", {"service": service, "env": env}, call_id="1")
    model = ScriptedModel([[call], [assistant_message("Done.")]])
    agent = Agent(name="deployer", model=model, tools=[deploy])
    Runner.run_sync(agent, "Deploy it.", run_config=RunConfig(tracing_disabled=True))
    print("The model was told:", model.calls[-1].input[-1]["output"])


if __name__ == "__main__":
    main(*sys.argv[1:])
