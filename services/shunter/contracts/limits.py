"""Every size limit, chosen together so that no record can outgrow Kafka's default of 1 MiB.

A report is accepted only while its packet stays under `PACKET_BYTES`. What may still be added
after that (small failures, effect summaries, a person's reply) fits in the rest of a record.
"""

KIB = 1024

RECORD_BYTES = 1_000_000
REQUEST_BYTES = 256 * KIB
ANSWER_BYTES = 256 * KIB
PACKET_BYTES = 640 * KIB
CALL_BYTES = 32 * KIB  # a tool call's arguments, and as much of its result as is kept as evidence
SUMMARY_BYTES = 2 * KIB  # an effect's arguments or result, as a result shows them
PAYLOAD_BYTES = 8 * KIB * KIB  # an answer and its facts, where they are stored by reference
PLAN_BYTES = 128 * KIB
DEAD_LETTER_BYTES = 512 * KIB  # of the original value, before base64

ID_CHARACTERS = 200
NOTE_CHARACTERS = 500  # a failure's detail, a handoff's reason
REPLY_CHARACTERS = 8000

NESTING = 32
ATTEMPTS = 50
TURNS = 5  # of a session
CALLS = 200  # in one run of an agent
EFFECTS = 40  # in one request
STEPS = 200  # in one request: each item, consultation and replanning counts
DEPTH = 6  # of plans within plans
