<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="0" failures="2" skipped="0" tests="3" time="0.102" timestamp="2026-12-27T06:40:01.544590+00:00" hostname="host"><testcase classname="test_cart" name="test_known" time="0.001"><failure message="assert 1 == 2">&gt;   def test_known(): assert 1 == 2
                      ^^^^^^^^^^^^^
E   assert 1 == 2

test_cart.py:2: AssertionError</failure></testcase><testcase classname="test_cart" name="test_adds" time="0.001"><failure message="assert 3 == 2">&gt;   def test_adds(): assert 3 == 2
                     ^^^^^^^^^^^^^
E   assert 3 == 2

test_cart.py:3: AssertionError</failure></testcase><testcase classname="test_cart" name="test_removes" time="0.001" /></testsuite></testsuites>