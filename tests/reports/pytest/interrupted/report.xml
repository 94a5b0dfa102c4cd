<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="0" failures="1" skipped="0" tests="1" time="0.635" timestamp="2026-12-27T06:40:02.197243+00:00" hostname="host"><testcase classname="test_cart" name="test_known" time="0.002"><failure message="assert 1 == 2">&gt;   def test_known(): assert 1 == 2
                      ^^^^^^^^^^^^^
E   assert 1 == 2

test_cart.py:2: AssertionError</failure></testcase><testcase time="0.000" /></testsuite></testsuites>