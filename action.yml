name: mcp-conform
description: Test an MCP server for conformance, and fail the job on new faults.
branding:
  icon: check-circle
  color: green

inputs:
  mode:
    description: What to do, one of run, fuzz and bench.
    default: run
  command:
    description: The command that starts the server. Quotes group words; nothing is expanded.
    default: ""
  url:
    description: The server's address. With a command, the server is started and then reached here.
    default: ""
  baseline:
    description: A file of known findings, which do not fail the job.
    default: ""
  fail-on:
    description: The lowest level of finding that fails the job, must or should. The default is must.
    default: ""
  out:
    description: The folder for the reports.
    default: mcp-conform-report
  args:
    description: More flags for the mode. Quotes group words; nothing is expanded.
    default: ""

outputs:
  exit-code:
    description: 0 passed, 1 failed, 2 bad usage, 3 could not be tested.
    value: ${{ steps.run.outputs.exit-code }}

runs:
  using: composite
  steps:
    - name: Download mcp-conform
      id: download
      shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
      run: bash "$GITHUB_ACTION_PATH/packaging/action/download.sh"

    - name: Look for an earlier build
      id: cache
      if: steps.download.outputs.installed != 'true'
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.download.outputs.folder }}
        key: ${{ steps.download.outputs.cache-key }}

    - name: Build mcp-conform
      id: build
      if: steps.download.outputs.installed != 'true' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      env:
        INSTALL_FOLDER: ${{ steps.download.outputs.folder }}
      run: bash "$GITHUB_ACTION_PATH/packaging/action/build.sh"

    # Saved now, since a job that fails would not save it at its end.
    - name: Keep the build
      if: steps.build.outcome == 'success'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.download.outputs.folder }}
        key: ${{ steps.download.outputs.cache-key }}

    - name: Test the server
      id: run
      shell: bash
      env:
        INSTALL_FOLDER: ${{ steps.download.outputs.folder }}
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_URL: ${{ inputs.url }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_OUT: ${{ inputs.out }}
        INPUT_ARGS: ${{ inputs.args }}
      run: bash "$GITHUB_ACTION_PATH/packaging/action/run.sh"
