<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="3" failures="1" errors="0" time="0.009868127">
    <testsuite name="cart.test.js" timestamp="2026-12-27T06:27:20.362Z" hostname="host" tests="3" failures="1" errors="0" skipped="0" time="0.009868127">
        <testcase classname="cart.test.js" name="cart &gt; known" time="0.0070431">
            <failure message="expected 2" type="Error">
Error: expected 2
 ❯ cart.test.js:2:41
            </failure>
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; known" time="0.000360226">
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; adds" time="0.000194043">
        </testcase>
    </testsuite>
</testsuites>
