"""An outlet's scores over time, and the test for drift. The monitor and the report both compute with this.

From the top: a `tracker` holds outlets. An `outlet` holds articles until their bucket closes, and then passes their
scores to a `series` for each label, or for each on a `shortlist` if there are many. A series has a `detector` for each
model, which weighs `days` and runs the `cusum`.

Events of any kind can stand for the articles, and their `grouping` says what stands for the outlet.
"""
