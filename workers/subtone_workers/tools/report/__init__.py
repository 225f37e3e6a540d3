"""The outlet report, as JSON, CSV or a page.

`sources` reads labeled events, `articles` keeps the latest version of each, and `figures` computes the report.
`formats` and `page` write it.
"""
