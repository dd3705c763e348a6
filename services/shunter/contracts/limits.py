"""This module holds every size limit. Together they keep a record under Kafka's default of 1 MiB.

A report is accepted only while its packet stays under `PACKET_BYTES`. What may still be added after
that (small failures, summaries of side effects, a person's reply) fits in the rest of a record.
"""

KIB = 1024

RECORD_BYTES = 1_000_000
REQUEST_BYTES = 256 * KIB
ANSWER_BYTES = 256 * KIB
PACKET_BYTES = 640 * KIB
CALL_BYTES = 32 * KIB  # a tool call's arguments, and the largest result that is kept as evidence
SIGNAL_BYTES = 32 * KIB  # a signal's data
SUMMARY_BYTES = 2 * KIB  # a side effect's arguments or result, as the caller's result shows them
PAYLOAD_BYTES = 8 * KIB * KIB  # an answer and its facts, when they are stored in the ledger
UNKNOWN_REQUEST_BYTES = 32 * KIB  # a request's unknown fields, which every packet carries
UNKNOWN_COMMAND_BYTES = 2 * KIB  # a command's unknown fields; one packet may hold hundreds
TRANSCRIPT_BYTES = KIB * KIB  # a model agent's conversation, as the ledger keeps it for a later run
PLAN_BYTES = 128 * KIB
LEDGER_CACHE_BYTES = 8 * KIB * KIB  # memory for the temporary ledger of an app that names no ledger
RECORDING_BYTES = 512 * KIB  # what `policy.record` keeps of one run's calls
RECORDED_VALUE_BYTES = 64 * KIB  # the input or the output of one of those calls
DEAD_LETTER_BYTES = 512 * KIB  # the original value, before base64
DECODED_BYTES = 4 * KIB * KIB  # the JSON that is made of a record in Avro, Protobuf or zlib
FORM_BYTES = 4 * KIB * KIB  # a form of the console, in which a Chinese character takes nine

FILE_BYTES = 16 * KIB * KIB
MESSAGE_FILE_BYTES = 32 * KIB * KIB  # all the files of one request, reply or answer
TASK_FILE_BYTES = 128 * KIB * KIB  # all the attachments of one task, which its worker holds at once
WITH_FILES_BYTES = 48 * KIB * KIB  # a record or an HTTP body that holds a message's files in base64
UPLOADS_BYTES = 384 * KIB * KIB  # such bodies in one gateway at once; a tenant may have half
FILE_REFERENCE_BYTES = 64 * KIB  # the references to the files that a plan's steps bring back
FILES = 10  # in one request, reply or answer
FILE_NAME_CHARACTERS = 255
URL_CHARACTERS = 4000  # a file's

ID_CHARACTERS = 200
ERASED_VALUE_CHARACTERS = 500  # of the field by which a person is erased
NOTE_CHARACTERS = 500  # a failure's detail, a handoff's reason
REPLY_CHARACTERS = 8000

NESTING = 32
DECODED_NESTING = 100  # in a record in Avro or Protobuf, of which a request may take only a part
DECODED_VALUES = 250_000  # in such a record
SCHEMA_REFERENCES = 200  # other schemas that such a record's schema uses
INTEGER_DIGITS = 4299  # the most that the JSON parser reads, with a sign
ITERATOR_ITEMS = 1_000_000  # taken from a generator or another iterator, which may never end
ATTEMPTS = 50
PRIORITIES = range(1, 6)  # the first goes first
JUDGE_CALLS = 32  # under way at once, for each topic of requests that a router reads
LANE_SLOTS = 250  # calls at once in one lane, such as one agent's validations, in one process
LANE_RECORDS = 10_000  # records in one such lane, including those that wait for a slot
LANE_BYTES = 32 * KIB * KIB  # the total size of the records in one lane
TURNS = 5  # the latest turns of a session that are remembered
OPEN_TURNS = 20  # the latest requests of a session that a message can answer, correct or withdraw
EXCHANGE_BYTES = 96 * KIB  # what a caller and a person have said; past this, the oldest is dropped
EXCHANGE_TURNS = 200  # the latest messages of that exchange that an agent is shown
EXCHANGE_CHARACTERS = 2000  # of each of those messages
PERSON_MESSAGES = 20  # the latest of a person's messages that a result repeats
SESSION_COMMANDS = 100  # the latest `take`, `say` and `release` commands whose repeats are known
CALLS = 200  # tool calls in one run of an agent
HUNG_THREADS = 32  # timed-out threads of one tool or other function, in one process
HUNG_GUARDS = 1000  # the same for one guard
PAUSES = 200  # sleeps and waits for a signal, in one branch
APPROVERS = 10  # people that one approval rule may ask for
APPROVALS = 20  # of one call, including those that edits have voided
EFFECTS = 40  # in one request
STEPS = 200  # in one request: each item, consultation and replanning counts
SIGN_INS = 1000  # console sign-ins of one caller; past this, the oldest is ended
DEPTH = 6  # levels of plans within plans
