"""A LangGraph agent whose every tool call goes through weftlog. Its model is a fake.

pip install langchain langgraph
export WEFTLOG_URL=http://127.0.0.1:7878 WEFTLOG_TOKEN=...  # an agent's token
python langgraph_gate.py api prod
"""

import os
import sys
from collections.abc import Callable
from typing import Any, Self

import httpx
from langchain.agents import create_agent
from langchain.agents.middleware import ToolCallRequest, wrap_tool_call
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.types import Command

URL, TOKEN = os.environ["WEFTLOG_URL"], os.environ["WEFTLOG_TOKEN"]
WAIT_SECS = 300
Result = ToolMessage | Command[Any]


def post(route: str, **body: object) -> dict[str, Any]:
    """weftlog's answer. No answer counts as a refusal."""
    try:
        response = httpx.post(
            f"{URL}/v1/request/{route}",
            json=body,
            headers={"Authorization": f"Bearer {TOKEN}"},
            timeout=WAIT_SECS + 30,
        )
        return dict(response.json())
    except (httpx.HTTPError, ValueError) as error:
        return {"ok": False, "message": f"weftlog did not answer: {error}"}


@wrap_tool_call
def gate(request: ToolCallRequest, run: Callable[[ToolCallRequest], Result]) -> Result:
    call = request.tool_call
    answer = post("tool", name=call["name"], args=call["args"], wait=WAIT_SECS)
    if answer.get("ok") is not True:
        refusal = f"Not run: {answer.get('message')}"
        return ToolMessage(refusal, tool_call_id=call["id"], status="error")
    try:
        result = run(request)
    except Exception as error:
        post("done", id=answer["request"], failed=True, output=str(error))
        raise
    if isinstance(result, ToolMessage):
        ending = "ok" if result.status == "success" else "failed"
        post("done", id=answer["request"], output=result.text, **{ending: True})
    else:
        post("done", id=answer["request"], ok=True)
    return result


@tool
def deploy(service: str, env: str) -> str:
    """Deploys a service."""
    print(f"Deploying {service} to {env}")
    if service not in ("api", "web"):
        raise ValueError(f"there is no service {service}")
    return f"{service} is live in {env}"


class FakeModel(GenericFakeChatModel):
    def bind_tools(self, *_: Any, **__: Any) -> Self:
        return self


def main(service: str, env: str) -> None:
    call = {"name": "deploy", "args": {"service": service, "env": env}, "id": "1"}
    model = FakeModel(messages=iter([AIMessage("", tool_calls=[call]), "Done."]))
    agent = create_agent(model, [deploy], middleware=[gate])
    state = agent.invoke({"messages": [{"role": "user", "content": "Deploy it."}]})
    print("The model was told:", state["messages"][-2].text)


if __name__ == "__main__":
    main(*sys.argv[1:])
