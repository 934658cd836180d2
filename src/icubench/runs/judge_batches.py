"""Batch files for a judge. Its last dry run is repeated to find its open requests."""

from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

from icubench.core.calls import Call, holding
from icubench.core.errors import InputError
from icubench.core.manifest import Manifest
from icubench.models.policy import Policy
from icubench.runs.batch import Batches
from icubench.runs.judge import REHEARSAL, Rehearsal, judge_logs
from icubench.runs.session import StandIn

_CURE = "Give the command that asks the model again, with --dry-run."


class JudgeBatches(Batches):
    def __init__(
        self,
        out: Path,
        manifest: Manifest,
        allow_remote: str | None,
        carry_out: Callable[[Call], object],
    ) -> None:
        if "dry_run" not in manifest.details:
            raise InputError(f"{out} has no record of what is to be asked. {_CURE}")
        logs = judge_logs(out, str(manifest.settings["model"]))
        super().__init__(out, manifest, Policy(manifest.access, allow_remote), *logs)
        self._carry_out = carry_out

    def rehearse(self, stand_in: StandIn) -> None:
        call = Call(**self.manifest.details["dry_run"])
        # A file cannot ask again what the log holds, so failures are left as they are.
        call = call._replace(keywords={**call.keywords, "dry_run": True, "retry_failed": False})
        rehearsal = Rehearsal(self.out.resolve(), self.manifest.access, stand_in)
        started_in = Path(self.manifest.details["working_folder"])  # the paths may be relative
        try:
            with chdir(started_in if started_in.is_dir() else "."), holding(REHEARSAL, rehearsal):
                self._carry_out(call)
        except InputError as error:
            problem = f"The dry run of {self.out} cannot be repeated."
            raise InputError(f"{problem} {error} {_CURE}") from error
        if not rehearsal.met_its_judge:
            raise InputError(f"{self.out} has moved or changed since its dry run. {_CURE}")
