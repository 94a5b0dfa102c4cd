<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="2" failures="1" errors="0" time="1.064">
  <testsuite name="cart" errors="0" failures="1" skipped="0" timestamp="2026-12-27T06:47:12" time="0.843" tests="2">
    <testcase classname="cart known" name="cart known" time="0.002">
      <failure>Error: expected 2</failure>
    </testcase>
    <testcase classname="cart adds" name="cart adds" time="0">
    </testcase>
  </testsuite>
</testsuites>