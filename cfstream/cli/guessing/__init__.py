"""Working out a config from sample files, for `cfstream init`.

Whatever is worked out comes with its reason. What the samples leave in doubt becomes a question.
"""
