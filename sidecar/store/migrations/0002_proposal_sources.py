"""Indexes open proposals by the memories that they rest on, so that a change to a memory finds its proposals."""

import json

from sidecar.store.migrations import MigrationTx


def upgrade(tx: MigrationTx) -> None:
    tx.script(
        """
        CREATE TABLE proposal_sources (
            project_id BIGINT NOT NULL,
            uid TEXT NOT NULL,
            proposal TEXT NOT NULL,
            PRIMARY KEY (project_id, uid, proposal)
        );
        CREATE INDEX proposal_sources_by_proposal ON proposal_sources (proposal);
        """
    )
    waiting = tx.all("SELECT project_id, id, sources FROM proposals WHERE status = 'open'")
    rows = {(project_id, uid, id_) for project_id, id_, sources in waiting for uid in json.loads(sources)}
    tx.many("INSERT INTO proposal_sources VALUES (?, ?, ?)", sorted(rows))
