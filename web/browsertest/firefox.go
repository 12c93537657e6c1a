package browsertest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/websocket"

	"postern/models/dbtest"
	"postern/models/testsupport"
)

const (
	// firefoxPreferences turns off name resolution, so that Firefox can reach only the addresses of a test.
	firefoxPreferences = `user_pref("network.dns.disabled", true);`
	clientOrigin       = "http://127.0.0.1"
	// commandTimeout allows for session.new, which waits for Firefox to start.
	commandTimeout = 3 * testsupport.WaitTimeout
)

// object is a JSON object of the WebDriver BiDi protocol.
type object = map[string]any

// firefoxTab is a WebDriver BiDi session with one browsing context.
type firefoxTab struct {
	connection *websocket.Conn
	contextID  string
	commandID  int
}

// OpenFirefox starts a Firefox process for the test, and returns its tab. The Page supports Navigate with a whole
// URL, Eval, clicks, TypeText, GetText and the waits.
func (b *Browser) OpenFirefox() *Page {
	b.t.Helper()
	connection, err := websocket.Dial(startFirefox(b.t), "", clientOrigin)
	require.NoError(b.t, err)
	b.t.Cleanup(func() { _ = connection.Close() })
	tab := &firefoxTab{connection: connection}
	require.NoError(b.t, tab.call("session.new", object{"capabilities": object{}}, nil))
	var created struct{ Context string }
	require.NoError(b.t, tab.call("browsingContext.create", object{"type": "tab"}, &created))
	tab.contextID = created.Context
	return &Page{t: b.t, firefox: tab}
}

// startFirefox returns the WebSocket URL of a new headless process.
func startFirefox(t *testing.T) string {
	t.Helper()
	profile := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(profile, "user.js"), []byte(firefoxPreferences), 0o600))
	command := exec.Command(dbtest.Program(t, "firefox-esr", "apt-get install firefox-esr"),
		"--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0", "--remote-allow-origins", clientOrigin)
	command.Env = append(os.Environ(), "HOME="+profile)
	// With a pipe as the output, Wait also waits for the child processes, which write to the profile.
	command.Stderr, command.WaitDelay = &strings.Builder{}, testsupport.WaitTimeout
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait() // reports the signal
	})
	var server struct {
		Host string `json:"ws_host"`
		Port int    `json:"ws_port"`
	}
	testsupport.WaitUntil(t, "the WebDriver BiDi server of Firefox", func() bool {
		content, err := os.ReadFile(filepath.Join(profile, "WebDriverBiDiServer.json"))
		return err == nil && json.Unmarshal(content, &server) == nil
	})
	return "ws://" + net.JoinHostPort(server.Host, strconv.Itoa(server.Port)) + "/session"
}

// call sends a command and decodes its result into result, which may be nil. The session subscribes to no events,
// so the next message is the response.
func (f *firefoxTab) call(method string, params object, result any) error {
	f.commandID++
	response := struct {
		Error, Message string
		Result         any
	}{Result: result}
	err := errors.Join(
		f.connection.SetDeadline(time.Now().Add(commandTimeout)),
		websocket.JSON.Send(f.connection, object{"id": f.commandID, "method": method, "params": params}),
		websocket.JSON.Receive(f.connection, &response),
	)
	if err == nil && response.Error != "" {
		err = fmt.Errorf("%s: %s: %s", method, response.Error, response.Message)
	}
	return err
}

func (f *firefoxTab) navigate(url string) error {
	return f.call("browsingContext.navigate", object{"context": f.contextID, "url": url, "wait": "none"}, nil)
}

func (f *firefoxTab) evaluate[T any](expression string) (value T, err error) {
	var evaluated struct {
		Result           struct{ Value string }
		ExceptionDetails *struct{ Text string }
	}
	err = f.call("script.evaluate", object{
		"expression": "Promise.resolve(" + expression + ").then(JSON.stringify)", "awaitPromise": true, "target": object{"context": f.contextID},
	}, &evaluated)
	if err != nil {
		return value, err
	} else if evaluated.ExceptionDetails != nil {
		return value, errors.New(evaluated.ExceptionDetails.Text)
	}
	err = json.Unmarshal([]byte(evaluated.Result.Value), &value)
	return value, err
}

func (f *firefoxTab) performActions(sourceType string, actions ...object) error {
	return f.call("input.performActions", object{"context": f.contextID, "actions": []object{{"type": sourceType, "id": sourceType, "actions": actions}}}, nil)
}

func (f *firefoxTab) click(x, y float64) error {
	return f.performActions("pointer", object{"type": "pointerMove", "x": x, "y": y}, object{"type": "pointerDown", "button": 0}, object{"type": "pointerUp", "button": 0})
}

func (f *firefoxTab) typeText(text string) error {
	var actions []object
	for _, character := range text {
		actions = append(actions, object{"type": "keyDown", "value": string(character)}, object{"type": "keyUp", "value": string(character)})
	}
	return f.performActions("key", actions...)
}
