"""`resnet label` on photos of plain colours, as the page's script talks to it."""

import csv
import http.client
import json
import time
from urllib.parse import urlsplit

from support.data import COLOURS, encoded, photo, write


def loose_photos(folder, count):
    """Of each colour, which a name begins with. They are all in one folder, and so have no labels."""
    for name, colour in COLOURS.items():
        for seed in range(count):
            write(folder / f"{name}{seed}_.jpg", encoded(photo(colour, seed)))
    return folder


def colour_of(name):
    return next(colour for colour in COLOURS if colour in name)


def rows_of(sheet):
    with sheet.open(newline="") as file:
        return {row["file"]: row for row in csv.DictReader(file)}


def confirmed_in(sheet):
    return {file: row["label"] for file, row in rows_of(sheet).items() if row["label_status"] == "confirmed"}


class Page:
    def __init__(self, process):
        self.process = process
        self.url = process.stdout.readline().strip()
        assert self.url, process.stderr.read()
        self.host, self.root = urlsplit(self.url)[1:3]

    def request(self, method, path, body=None, **headers):
        """Returns the response, with its `content`."""
        connection = http.client.HTTPConnection(self.host)
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        response.content = response.read()
        connection.close()
        return response

    def ask(self, action, status=200, **request):
        response = self.request("POST", self.root + action, json.dumps(request))
        assert response.status == status, response.content
        return json.loads(response.content)

    def state(self):
        return self.ask("state")["state"]

    def when_ready(self):
        while (state := self.state())["ready"] < state["images"]:
            time.sleep(0.02)
        return self

    def round(self, view="next", count=12, **request):
        return self.ask("round", view=view, count=count, **request)["images"]

    def confirm(self, images, labels_of=lambda name: [colour_of(name)], status=200):
        classes = self.state()["classes"]
        marks = [
            {
                "id": each["id"],
                "status": "confirmed",
                "classes": [*map(classes.index, labels_of(each["name"]))],
            }
            for each in images
        ]
        return self.ask("mark", status, images=marks)

    def with_classes(self, names=COLOURS):
        for name in names:
            self.ask("add_class", name=name)
        return self
