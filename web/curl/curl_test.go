package curl_test

import (
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/contract"
	"postern/models/testsupport"
	"postern/web/curl"
)

func runCommand(t *testing.T, shell, command string, environment ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), shell)
	cmd.Stdin, cmd.Env = strings.NewReader(command), append(environment, "PATH="+os.Getenv("PATH"))
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func TestFormatCommand_SendsExactBytes(t *testing.T) {
	bodies := []string{
		"", "@file", "-n", `{"a":"it's $HOME ` + "`id`" + ` !! %s \n \\ \c \u0e01"}`, "{\r\n\t\"a\": \"\\0101 \\c'\x00\x1b7\x7f\"\n}\n\n",
		strings.Repeat("Tiếng Việt ไทย ", 50_000),
	}
	for _, shell := range []string{"sh", "bash"} {
		server := testsupport.NewRecordingReceiver(t, testsupport.RespondWithStatus(http.StatusNoContent))
		for i, body := range bodies {
			request := curl.Request{
				Method: http.MethodPost, URL: server.URL + "/it's?a[0]={b}&c=$d", Body: body,
				Headers: []contract.Header{{Name: "X-Event", Value: `it's "$x"`}}, SecretHeaderNames: []string{"X-Token"},
			}
			output, err := runCommand(t, shell, request.FormatCommand(), "HEADER_X_TOKEN=Bearer a b")
			require.NoError(t, err, output)
			received := server.Requests()[i]
			assert.True(t, body == received.Body, "%s, body %d", shell, i)
			assert.Equal(t, `it's "$x"`, received.Header.Get("X-Event"))
			assert.Equal(t, "Bearer a b", received.Header.Get("X-Token"))
		}
	}
}

func TestFormatCommand_SendsNothingWithoutSecretHeader(t *testing.T) {
	server := testsupport.NewRecordingReceiver(t, nil)
	output, err := runCommand(t, "sh", curl.Request{Method: http.MethodPost, URL: server.URL, SecretHeaderNames: []string{"X-Token"}}.FormatCommand())
	require.Error(t, err)
	assert.Contains(t, output, "HEADER_X_TOKEN: set this variable first")
	assert.Empty(t, server.Requests())
}
