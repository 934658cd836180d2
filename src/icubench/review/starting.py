"""Starting the app for a study or a run, and telling the user its links."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from icubench.core.result import Result
from icubench.report.cases import Cases
from icubench.report.entrants import Scored
from icubench.review.app import make_app
from icubench.review.coordinating import coordinating_routes
from icubench.review.database import new_secret
from icubench.review.opening import open_review
from icubench.review.options import ReviewOptions
from icubench.review.reading import reading_routes
from icubench.review.reviewing import reviewing_routes
from icubench.review.server import Address, Server
from icubench.review.study import Study

_READER = "reader"


def start_reading(scored: Scored[Any], cases: Cases, address: Address) -> Result:
    secrets = {_READER: new_secret()}
    app = make_app(secrets, address.names, cases.assets, reading_routes(scored, cases))
    return _announced(Server(app, address), secrets, [])


def start_study(study: Study, options: ReviewOptions, address: Address) -> Result:
    review = open_review(study, options.reviewers, renew=options.renew, trial=options.trial)
    database = review.database
    with ExitStack() as on_failure:
        on_failure.callback(database.close)
        routes = reviewing_routes(review), coordinating_routes(review)
        app = make_app(review.secrets, address.names, study.assets, *routes)
        server = Server(app, address, database.close)
        on_failure.pop_all()
    notes = [
        *(
            f"'{name}' is no longer on the team: their link has stopped working, and their "
            "finished answers still count."
            for name in review.left
        ),
        "Open the coordinator's link, and give each reviewer only their own.",
        f"Answers are kept in {database.path}. Repeat this command to go on later"
        + (", without --renew, which would change the links again." if options.renew else "."),
        *study.access.notices,
    ]
    about = {"database": str(database.path), "items": len(database.items)}
    return _announced(server, review.secrets, notes, **about)


def _announced(
    server: Server, secrets: Mapping[str, str], notes: Sequence[str], **data: object
) -> Result:
    links = {person: f"{server.url}/{secret}/" for person, secret in secrets.items()}
    width = max(map(len, links))
    return Result(
        data={"links": links, **data},
        text="\n".join(f"{person:<{width}}  {link}" for person, link in links.items()),
        notes=[*notes, "Leave this running, and stop it with Ctrl+C."],
        service=server,
    )
