package views

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/audit"
	"postern/models/message"
	"postern/views/i18n"
)

// readSource concatenates the Go and SQL files under paths, other than tests.
func readSource(t *testing.T, paths ...string) string {
	var source strings.Builder
	for _, root := range paths {
		require.NoError(t, filepath.WalkDir(filepath.Join("..", root), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || strings.HasSuffix(path, "_test.go") || !slices.Contains([]string{".go", ".sql"}, filepath.Ext(path)) {
				return err
			}
			content, err := os.ReadFile(path)
			source.Write(content)
			return err
		}))
	}
	return source.String()
}

func findMatches(source string, patterns ...string) (matches []string) {
	for _, pattern := range patterns {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(source, -1) {
			matches = append(matches, match[1])
		}
	}
	return matches
}

func TestFailureFormats_CoverEveryCode(t *testing.T) {
	codes := findMatches(readSource(t, "scheduler", "models/redelivery", "models/queue", "migrations/functions"),
		`\bCode = "(\w+)"`, `Cause\w+, "(\w+)"`, `\bcode, reason :?= "(\w+)"`, `ErrorCode = "(\w+)"`, `error_codes => (?:array_fill\()?'\{?(\w+)`)
	checkDeliverable := findMatches(readSource(t, "models/receiver.go"), `(?s)(func \(r Receiver\) CheckDeliverable.*?\n}\n)`)
	codes = append(codes, findMatches(checkDeliverable[0], `NewError\(\w+, "(\w+)"`)...)
	require.Subset(t, codes, []string{"response_timeout", "filter_error", "http_status", "retried_with_staged_secret", "cancelled", "receiver_deleted"})
	for _, code := range codes {
		assert.NotEmpty(t, failureFormats[code], "failureFormats lacks the code %s", code)
	}
}

// A reworded failure would no longer match its format, and would be shown in English.
func TestFailureFormats_OccurInSource(t *testing.T) {
	source := strings.ReplaceAll(readSource(t, "scheduler", "models", "migrations/functions"), "''", "'")
	for _, format := range slices.Concat(allFailureFormats, enclosingFailureFormats, slices.Concat(slices.Collect(maps.Values(auditDetailFormats))...)) {
		for literal := range strings.SplitSeq(strings.ReplaceAll(string(format), ", including", "%s including"), "%s") {
			assert.True(t, strings.Contains(source, strings.Trim(literal, " .:")), "no source has %q of %q", literal, format)
		}
	}
}

func TestTranslateFailure_KeepsEnglishText(t *testing.T) {
	ctx := WithLayoutData(t.Context(), LayoutData{})
	for code, formats := range failureFormats {
		for _, format := range formats {
			if format == cancelledFormat {
				continue
			}
			text := strings.ReplaceAll(string(format), "%s", "100%")
			assert.Equal(t, text, translateFailure(ctx, code, text))
			assert.Equal(t, "Could not connect: "+text, translateFailure(ctx, "", "Could not connect: "+text))
		}
	}
	assert.Equal(t, "Answered 50% %s.", describeFailure(ctx, "", "Answered 50% %s"))
}

func TestDescribeFailure_TranslatesNestedReasonsAndKeepsVariables(t *testing.T) {
	for _, locale := range i18n.Locales {
		ctx := WithLayoutData(t.Context(), LayoutData{Locale: locale})
		assert.Equal(t,
			locale.Translate(longFailedFormat, "2027-01-02", message.New("Could not connect: %s", message.New("the TLS certificate is not valid for %s", "a.example"))),
			translateFailure(ctx, "", "Every attempt since 2 January 2027 failed. Could not connect: the TLS certificate is not valid for a.example"))
		assert.Equal(t, locale.Translate("The receiver answered %s. Its redirect to %s was not followed.", "302 Found", "https://a.example"),
			translateFailure(ctx, "redirect_not_followed", "The receiver answered 302 Found. Its redirect to https://a.example was not followed."))
	}
}

func TestDescribeFailure_HidesMemberFromGuest(t *testing.T) {
	assert.Equal(t, "Cancelled by a member.", describeFailure(WithLayoutData(t.Context(), LayoutData{}), "cancelled", "Cancelled by ana@example.com."))
}

func TestAuditActionTitles_CoverEveryAction(t *testing.T) {
	actions := findMatches(readSource(t, "models"), `"([a-z_]+\.(?:[a-z_]+ed|reset|resent|kept))"`)
	require.Subset(t, actions, []string{"receiver.paused", "key.kept", "dead_letters.marked"})
	builtInEvents := readSource(t, "models/contract")
	for _, action := range actions {
		if !strings.Contains(builtInEvents, `"`+action+`"`) {
			assert.NotEmpty(t, auditActionTitles[action], "auditActionTitles lacks %s", action)
		}
	}
	for action := range auditActionTitles {
		resource := getAuditResource(audit.AuditEntry{Action: action})
		assert.True(t, slices.ContainsFunc(slices.Concat(auditResourceOptions, installationResourceOptions), func(o optionText) bool { return o.Value == resource }), "auditResourceOptions lacks %s", resource)
	}
}

func TestCauseBadges_CoverEveryCause(t *testing.T) {
	assert.ElementsMatch(t, models.Causes, slices.Collect(maps.Keys(causeBadges)))
}
