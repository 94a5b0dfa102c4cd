<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="CartTest" tests="1" skipped="0" failures="0" errors="0" timestamp="2026-12-27T06:40:14" hostname="host" time="0.001">
  <properties/>
  <testcase name="adds" classname="CartTest" time="0.001"/>
  <system-out><![CDATA[]]></system-out>
  <system-err><![CDATA[]]></system-err>
</testsuite>
