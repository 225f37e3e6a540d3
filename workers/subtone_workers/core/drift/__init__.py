"""An outlet's scores over time, and the test for drift. The monitor and the report both compute with this."""
