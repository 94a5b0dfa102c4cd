<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="4" failures="3" errors="0" time="33.995544">
	<testsuite tests="4" failures="3" time="0.006000" name="cart" timestamp="2026-12-27T06:27:37Z">
		<properties>
			<property name="go.version" value="go1.26.3 linux/amd64"></property>
		</properties>
		<testcase classname="cart" name="TestKnown" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestKnown&#xA;--- FAIL: TestKnown (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="cart" name="TestKnown" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestKnown&#xA;--- FAIL: TestKnown (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="cart" name="TestKnown" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestKnown&#xA;--- FAIL: TestKnown (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="cart" name="TestAdds" time="0.000000"></testcase>
	</testsuite>
</testsuites>