<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testsuite name="importer" time="0.005331" disabled="0" errors="0" tests="1" failures="1" skipped="0" hostname="host">
		<testcase name="known" time="0.002368" classname="test" failure="expected 2">
			<failure type="testCodeFailure" message="expected 2">
Error [ERR_TEST_FAILURE]: expected 2
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: expected 2
}
			</failure>
		</testcase>
	</testsuite>
	<testsuite name="login" time="0.002499" disabled="0" errors="0" tests="1" failures="1" skipped="0" hostname="host">
		<testcase name="known" time="0.000384" classname="test" failure="expected 2">
			<failure type="testCodeFailure" message="expected 2">
Error [ERR_TEST_FAILURE]: expected 2
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: expected 2
}
			</failure>
		</testcase>
	</testsuite>
	<testcase name="later" time="0.000324" classname="test" failure="not yet">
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
	<!-- pass 0 -->
	<!-- fail 2 -->
	<!-- cancelled 0 -->
	<!-- skipped 0 -->
	<!-- todo 1 -->
	<!-- duration_ms 337.738781 -->
</testsuites>
