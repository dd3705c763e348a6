"""A support desk in English and Chinese. Its agents are plain code, some with scripted faults."""
