"""What is this request, who is eligible, who is best now? Or: do we have to ask?"""
