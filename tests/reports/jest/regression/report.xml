<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="3" failures="2" errors="0" time="0.784">
  <testsuite name="cart" errors="0" failures="2" skipped="0" timestamp="2026-12-27T06:47:10" time="0.607" tests="2">
    <testcase classname="cart known" name="cart known" time="0.002">
      <failure>Error: expected 2</failure>
    </testcase>
    <testcase classname="cart adds" name="cart adds" time="0.001">
      <failure>Error: expected 2</failure>
    </testcase>
  </testsuite>
  <testsuite name="login" errors="0" failures="0" skipped="0" timestamp="2026-12-27T06:47:11" time="0.082" tests="1">
    <testcase classname="login works" name="login works" time="0.001">
    </testcase>
  </testsuite>
</testsuites>