"""Batch files for a run, whose jobs are planned again to find its open requests."""

import json
from pathlib import Path

from icubench.core.errors import InputError
from icubench.core.manifest import Manifest
from icubench.models.policy import Policy
from icubench.runs.batch import Batches, no_reply
from icubench.runs.beginning import note_if_outdated, own_code_of
from icubench.runs.execute import finish, run_jobs
from icubench.runs.folder import EXPORTED
from icubench.runs.job import OWN_CODE, RunPlan
from icubench.runs.log import REPLIES
from icubench.runs.repeating import already_done, is_a_replay, no_new_question
from icubench.runs.session import Session, StandIn
from icubench.runs.summary import RunSummary


class RunBatches(Batches):
    def __init__(
        self, plan: RunPlan, out: Path, manifest: Manifest, allow_remote: str | None
    ) -> None:
        policy = Policy(plan.access, allow_remote)
        super().__init__(out, manifest, policy, out / REPLIES, out / EXPORTED)
        if plan.input_fingerprint != manifest.input_fingerprint or any(
            manifest.settings.get(name, value) != value  # an earlier release may lack the setting
            for name, value in json.loads(json.dumps(plan.settings)).items()
            if name != OWN_CODE
        ):
            raise InputError(f"The benchmark or prompts of {out} have changed. Start a new run.")
        own_code_of(out, plan.own_code, is_vouched_for=False).check()
        self._plan = plan
        self._done = already_done(out, self.options)
        note_if_outdated(out, manifest)

    def rehearse(self, stand_in: StandIn) -> None:
        if is_a_replay(self.out, self.options):  # a damaged run is mended, and never asked anew
            stand_in = no_new_question(self.out)
        run_jobs(self._plan, self.options, self._run_session(stand_in))

    def finished_before(self) -> RunSummary | None:
        return self._done

    def finish(self) -> RunSummary:
        return finish(self._plan, self.out, self.options, self._run_session(no_reply))

    def _run_session(self, stand_in: StandIn) -> Session:
        return self.session(stand_in, self._plan.retriever)
