"""The cohort report for a terminal and for a spreadsheet."""
