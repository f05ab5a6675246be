"""From events to reports: the join, the counts, the checks and the figures.

The modules policy, routing, rule and snapshot are here only because released pickles name them.
"""
