<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="CartTest" tests="1" skipped="0" failures="1" errors="0" timestamp="2026-12-27T06:40:24" hostname="host" time="0.001">
  <properties/>
  <testcase name="adds" classname="CartTest" time="0.001">
    <failure message="java.lang.AssertionError: expected:&lt;2&gt; but was:&lt;3&gt;" type="java.lang.AssertionError">java.lang.AssertionError: expected:&lt;2&gt; but was:&lt;3&gt;
</failure>
  </testcase>
  <system-out><![CDATA[]]></system-out>
  <system-err><![CDATA[]]></system-err>
</testsuite>
