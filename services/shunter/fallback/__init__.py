"""What kind of failure is this: retry, another agent, or a person?"""
