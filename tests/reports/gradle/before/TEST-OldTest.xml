<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="OldTest" tests="1" skipped="0" failures="1" errors="0" timestamp="2026-12-27T06:40:14" hostname="host" time="0.007">
  <properties/>
  <testcase name="known" classname="OldTest" time="0.007">
    <failure message="java.lang.AssertionError: expected:&lt;2&gt; but was:&lt;1&gt;" type="java.lang.AssertionError">java.lang.AssertionError: expected:&lt;2&gt; but was:&lt;1&gt;
</failure>
  </testcase>
  <system-out><![CDATA[]]></system-out>
  <system-err><![CDATA[]]></system-err>
</testsuite>
