// Package curl writes a request as a curl command for a POSIX shell.
package curl

import (
	"fmt"
	"strings"

	"postern/models/contract"
)

// Request is what the command sends.
type Request struct {
	Method, URL string
	Headers     []contract.Header
	// SecretHeaderNames are the headers whose values the command reads from environment variables.
	SecretHeaderNames []string
	// UsesClientCertificate makes the command read the path of a PEM file from CLIENT_CERTIFICATE.
	UsesClientCertificate bool
	Body                  string
}

// FormatCommand returns the command. The body goes through the shell's built-in printf, because Linux limits an
// argument of another program to 128 KiB.
func (r Request) FormatCommand() string {
	lines := []string{formatPrintf(r.Body) + " | curl --silent --show-error --include --globoff --path-as-is --request " + quote(r.Method)}
	// Without these two, curl would add headers that Postern does not send.
	lines = append(lines, "--header 'Expect:' --header 'Accept:'")
	for _, header := range r.Headers {
		lines = append(lines, "--header "+quote(header.Name+": "+header.Value))
	}
	for _, name := range r.SecretHeaderNames {
		lines = append(lines, "--header "+quote(name+": ")+formatRequiredVariable(GetVariableName(name)))
	}
	if r.UsesClientCertificate {
		lines = append(lines, "--cert "+formatRequiredVariable("CLIENT_CERTIFICATE"))
	}
	return strings.Join(append(lines, "--data-binary @- --url "+quote(r.URL)), " \\\n  ")
}

// GetVariableName returns the environment variable for a secret header: HEADER_X_TOKEN for X-Token.
func GetVariableName(headerName string) string {
	return "HEADER_" + strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToUpper(headerName))
}

func formatRequiredVariable(name string) string { return `"${` + name + `:?set this variable first}"` }

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// formatPrintf writes control characters as octal escapes, because a terminal would interpret or change them when
// the command is pasted.
func formatPrintf(body string) string {
	if !strings.ContainsFunc(body, isUnsafeToPaste) {
		return "printf '%s' " + quote(body)
	}
	var escaped strings.Builder
	for _, b := range []byte(body) {
		if b == '\\' || isUnsafeToPaste(rune(b)) {
			fmt.Fprintf(&escaped, `\0%03o`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return "printf '%b' " + quote(escaped.String())
}

func isUnsafeToPaste(r rune) bool { return r < ' ' || r == 0x7f }
