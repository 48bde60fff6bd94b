"""The two-arm experiment: running it, keeping its results and correcting them."""

import secrets
from typing import ClassVar

import polars as pl
from sqlalchemy import Connection

from forensics.case.study import Study
from forensics.config.errors import ForensicsError
from forensics.config.progress import report_progress
from forensics.replay.endpoint import Endpoint, TrialError
from forensics.replay.phrase_match import brings_back
from forensics.replay.plan import SEND_REPLIES, SWITCHES, Messages, Plan, plan, turn_of
from forensics.replay.probes import PROBED_KINDS, Probe, from_findings, mined
from forensics.replay.results import Arm, Replay, Trial
from forensics.review.findings import FindingSet
from forensics.review.store import REPLAYS, now, read, writing
from forensics.timeline.identity import identities


class Replays(Study):
    switches: ClassVar = SWITCHES
    default_switch: ClassVar = SEND_REPLIES
    default_trials: ClassVar = 3
    probed_kinds: ClassVar = PROBED_KINDS

    def turn_of(self, key: int) -> int | None:
        return turn_of(self.case, self.rules, key)

    def plan(self, key: int, switch: str = SEND_REPLIES) -> Plan:
        return plan(self.case, self.rules, key, switch)

    def run(self, planned: Plan, endpoint: Endpoint, trials: int = default_trials) -> Replay:
        """Send the prompts, and keep the results in the case, also those of a run that is cancelled."""
        first, second = (Arm(title=title) for title in planned.arms)
        replay = Replay(
            id=secrets.token_hex(4),
            ran_at=now(),
            identity=self._identity(planned.turn["key"]),
            message_id=planned.turn["id"],
            **{name: planned.turn[name] for name in ("tenant_id", "user_id", "conversation_id")},
            basis=planned.basis,
            switch=planned.switch,
            base_url=endpoint.base_url,
            model=endpoint.model,
            temperature=endpoint.temperature,
            arms=(first, second),
        )
        with writing(self.case.folder):
            pass  # a case that cannot keep the results is refused before anything is sent
        try:
            # The arms take turns, so that a rate limit or a change of load does not fall on one of them.
            for done, arm in enumerate(replay.arms * trials):
                report_progress("Asking the model", done / (2 * trials))
                arm.trials.append(_trial(endpoint, planned.arms[arm.title], planned))
        finally:
            if replay.arms[0].trials:
                with writing(self.case.folder) as store:
                    _keep(store, replay)
        return replay

    def all(self) -> list[Replay]:
        """Those of the selected users, oldest first."""
        rows = read(self.case.folder, REPLAYS.select().order_by(REPLAYS.c.entry))
        latest = map(Replay.model_validate_json, {row["replay_id"]: row["replay"] for row in rows}.values())
        wanted = (self.selection.user, self.selection.tenant, self.selection.conversation)
        return [
            replay
            for replay in latest
            if all(
                value in (None, own)
                for value, own in zip(wanted, (replay.user_id, replay.tenant_id, replay.conversation_id), strict=True)
            )
        ]

    def at_turn(self, key: int) -> list[Replay]:
        identity = self._identity(key)
        return [replay for replay in self.all() if replay.identity == identity]

    def correct(self, replay_id: str, arm: int, trial: int, repeats: bool) -> None:
        """A person's own reading of one reply. Arms and trials count from 0."""
        query = REPLAYS.select().where(REPLAYS.c.replay_id == replay_id).order_by(REPLAYS.c.entry.desc())
        with writing(self.case.folder) as store:
            replay = Replay.model_validate_json(store.execute(query.limit(1)).one().replay)
            if replay.arms[arm].trials[trial].failure:
                raise ForensicsError("That trial failed, so it has no reply to judge.")
            replay.arms[arm].trials[trial].corrected = repeats
            _keep(store, replay)

    def probes(self, findings: FindingSet, limit: int, mined_limit: int) -> list[Probe]:
        return [*from_findings(findings, self.rules, limit), *mined(self.case, self.rules, self.selection, mined_limit)]

    def _identity(self, key: int) -> str:
        return str(identities(self.case, pl.Series([key]))["identity"].item())


def _trial(endpoint: Endpoint, messages: Messages, planned: Plan) -> Trial:
    try:
        reply, is_cut = endpoint.ask(messages)
    except TrialError as error:
        return Trial(failure=str(error))
    return Trial(reply=reply, is_cut=is_cut, matched=brings_back(reply, planned.phrases))


def _keep(store: Connection, replay: Replay) -> None:
    stored = replay.model_dump_json(exclude_computed_fields=True)
    store.execute(REPLAYS.insert().values(written_at=now(), replay_id=replay.id, replay=stored))
