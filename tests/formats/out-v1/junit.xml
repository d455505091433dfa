<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="mcp-conform">
  <testsuite name="false" tests="1" failures="0" errors="1" skipped="0" time="0.007">
    <testcase classname="mcp-conform.run" name="the target was tested">
      <error message="the server exited with status 1 before it answered initialize">
It wrote nothing to stderr. Run the command by itself: a stdio server keeps running, and waits for input.</error>
    </testcase>
  </testsuite>
</testsuites>
