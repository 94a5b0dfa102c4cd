<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="1" failures="1" errors="0" time="0">
    <testsuite name="cart.test.js" timestamp="2026-12-27T06:27:25.946Z" hostname="host" tests="1" failures="1" errors="0" skipped="0" time="0">
        <testcase classname="cart.test.js" name="cart.test.js" time="0">
            <failure message="Cannot find module &apos;./gone.js&apos; imported from /project/cart.test.js" type="Error">
Error: Cannot find module &apos;./gone.js&apos; imported from /project/cart.test.js
 ❯ cart.test.js:1:1

⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯
Serialized Error: { code: &apos;ERR_MODULE_NOT_FOUND&apos; }
            </failure>
        </testcase>
    </testsuite>
</testsuites>
