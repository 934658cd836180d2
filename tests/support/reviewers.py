"""Scripted people at the review app, who speak to it as its page does."""

import json
import urllib.request
from dataclasses import dataclass

A, B, C = "reviewer-a", "reviewer-b", "reviewer-c"


@dataclass(frozen=True)
class Link:
    url: str
    tls: object = None

    def send(self, path, body=None, method="GET", **headers):
        """The status and the text of the response."""
        data = None if body is None else json.dumps(body).encode()
        headers |= {"Content-Type": "application/json"}
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        secure = [urllib.request.HTTPSHandler(context=self.tls)] if self.tls else []
        opener = urllib.request.OpenerDirector()  # without proxies, and errors are plain responses
        for handler in (urllib.request.HTTPHandler(), *secure):
            opener.add_handler(handler)
        with opener.open(request, timeout=60) as response:
            return response.status, response.read().decode()

    def get(self, path, body=None, method="GET"):
        status, text = self.send(path, body, method)
        assert status == 200, text
        return json.loads(text)

    def items(self, view=None):
        return [item["id"] for item in self.get("work")["items"] if view in (None, item["view"])]

    def answer(self, item, *, done=True, grade="routine", **fields):
        """Save the form as it is offered, with `fields` changed and `grade` for the ungraded."""
        question = self.get(f"items/{item}")
        body = question["blank"] | fields
        for action in body.get("actions", ()):
            action["grade"] = action["grade"] or grade
        after = question["answer"]["version"] if question["answer"] else 0
        return self.get(f"items/{item}", {"after": after, "done": done, "body": body}, "PUT")

    def export(self, **choices):
        return self.get("export", choices, "POST")

    def tables(self):
        return {table["title"]: table["rows"] for table in self.get("results")["tables"]}


def entries(*names):
    return [{"name": name, "evidence": []} for name in names]
