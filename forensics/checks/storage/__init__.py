"""Faults in the stored rows."""

# SQL for a message's id as a number, in the conversations whose ids are all integers.
ID_NUMBER = "CASE WHEN stream IN (SELECT stream FROM streams WHERE id_type = 'integer') THEN TRY_CAST(id AS BIGINT) END"
