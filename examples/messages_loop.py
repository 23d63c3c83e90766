"""A plain tool loop over the mirror's HTTP door. Usage: python messages_loop.py QUESTION

It needs MIRROR_URL, MIRROR_TOKEN and ANTHROPIC_API_KEY.
"""

import os
import sys
import uuid

import anthropic
import httpx

run = uuid.uuid4().hex
mirror = httpx.Client(
    base_url=os.environ["MIRROR_URL"],
    headers={"Authorization": f"Bearer {os.environ['MIRROR_TOKEN']}", "X-Run-Id": run},
    timeout=60,
)
tool = mirror.get("/v1/describe").raise_for_status().json()


def result_of(call):
    params = call.input | {"op": call.name.removeprefix("mirror_")}
    response = mirror.post("/v1/call", json={"params": params, "risky": False})
    text = response.json().get("text") or response.json()["error"]
    return {"type": "tool_result", "tool_use_id": call.id, "content": text, "is_error": response.is_error}


model = anthropic.Anthropic()
messages = [{"role": "user", "content": sys.argv[1]}]
while True:
    reply = model.messages.create(
        model="claude-sonnet-5", max_tokens=4000, system=tool["description"], tools=tool["tools"], messages=messages
    )
    if reply.stop_reason != "tool_use":
        break
    messages.append({"role": "assistant", "content": reply.content})
    messages.append({"role": "user", "content": [result_of(each) for each in reply.content if each.type == "tool_use"]})

print(*(block.text for block in reply.content if block.type == "text"), sep="\n")
print(f"To see what the model saw: mirror audit replay {run}")
