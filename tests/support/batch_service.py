"""Passing a folder's requests through batch files, with the fake server's answers."""

import json

from icubench import api
from support.fake_server import Request, respond


def through_batches(folder, scratch, reply=lambda request: None, **export_options):
    """Export and import until nothing is open. Gives the requests of each file."""
    files = []
    for number in range(5):
        requests, replies = scratch / f"requests{number}.jsonl", scratch / "replies.jsonl"
        api.batch_export(folder, requests, **export_options)
        lines = [json.loads(line) for line in requests.read_text().splitlines()]
        files.append([Request("", {}, line["body"]) for line in lines])
        with replies.open("w") as file:
            for line, request in zip(lines, files[-1], strict=True):
                response = {"status_code": 200, "body": respond(request, reply(request)).body}
                print(json.dumps({"custom_id": line["custom_id"], "response": response}), file=file)
        if api.batch_import(folder, replies).data["finished"]:
            return files
    raise AssertionError("Requests are still open after five files.")
