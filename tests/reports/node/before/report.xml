<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testsuite name="importer" time="0.004388" disabled="0" errors="0" tests="1" failures="1" skipped="0" hostname="host">
		<testcase name="known" time="0.001991" classname="test" failure="expected 2">
			<failure type="testCodeFailure" message="expected 2">
Error [ERR_TEST_FAILURE]: expected 2
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: expected 2
}
			</failure>
		</testcase>
	</testsuite>
	<testsuite name="login" time="0.000812" disabled="0" errors="0" tests="1" failures="0" skipped="0" hostname="host">
		<testcase name="known" time="0.000323" classname="test"/>
	</testsuite>
	<testcase name="later" time="0.000297" classname="test" failure="not yet">
		<skipped type="todo" message="true"/>
		<failure type="testCodeFailure" message="not yet">
[Error [ERR_TEST_FAILURE]: not yet] {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: not yet
}
		</failure>
	</testcase>
	<!-- tests 3 -->
	<!-- suites 2 -->
	<!-- pass 1 -->
	<!-- fail 1 -->
	<!-- cancelled 0 -->
	<!-- skipped 0 -->
	<!-- todo 1 -->
	<!-- duration_ms 291.812001 -->
</testsuites>
