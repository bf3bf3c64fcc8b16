"""The verifier's limits leave room for all that Cortex can issue."""

import json

from cortex import verify
from cortex.memory.lock import LOCK

from . import forgeries


def test_the_most_connections_and_quotes_that_a_reasoner_may_submit_verify():
    most, claims = LOCK.submissions, [{"text": "Ada"}] * 2
    assert most.connections <= verify.FREE_CONNECTIONS
    ties = [forgeries.mention("Ada")] * most.connections
    verify.verify(forgeries.forge("Ada sailed. " + "word " * 400, claims, ties, "Ada sailed", most.quotes))


def test_a_saved_list_of_long_passages_in_another_script_can_be_read(tmp_path):
    passage = "Ada " + "界" * 3500
    certificate = forgeries.forge(passage, [{"text": passage}] * LOCK.field.listed)
    (file := tmp_path / "answer.json").write_text(json.dumps({"certificate": certificate}))
    assert verify.verdict(file)["valid"]
