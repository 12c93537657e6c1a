package contract

import (
	"cmp"
	"mime"
	"net/http"
	"strings"
	"time"

	"postern/models/template"
)

// Custom sends the receiver's own template, signed like Standard.
var Custom = register(&Contract{
	Name:                 "custom",
	Kind:                 KindCustom,
	Title:                "Custom request",
	Summary:              "For an API that requires its own body. Signed like Standard Webhooks.",
	Timeout:              15 * time.Second,
	SignsWithSeveralKeys: true,

	configure:      configureCustom,
	buildHeaders:   buildStandardHeaders,
	parseKey:       parseStandardKey,
	newSecret:      newStandardSecret,
	classifyStatus: classifyCustomStatus,
	policy:         patient,

	overloadStatuses: Standard.overloadStatuses,
})

// The content types of a custom body. A type that ends in +json is also allowed.
const (
	ContentTypeJSON = "application/json"
	ContentTypeForm = "application/x-www-form-urlencoded"
	ContentTypeText = "text/plain"
)

// ListMethods returns the methods of a custom request, the default first.
func ListMethods() []string {
	return []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
}

// The JSON bodies of a receiver without a template. A form or text body is then empty.
const (
	defaultEventBody = `{"type":"{{event}}","timestamp":"{{occurred_at}}","data":{{data}}}`
	defaultBatchBody = `{"events":{{events}}}`
)

// GetSyntax returns the syntax of a body of contentType, or false if its values cannot be escaped.
func GetSyntax(contentType string) (template.Syntax, bool) {
	mediaType, parameters, err := mime.ParseMediaType(contentType)
	switch {
	case err != nil || !strings.EqualFold(cmp.Or(parameters["charset"], "utf-8"), "utf-8"):
		return 0, false
	case mediaType == ContentTypeJSON || strings.HasPrefix(mediaType, "application/") && strings.HasSuffix(mediaType, "+json"):
		return template.JSON, true
	case mediaType == ContentTypeForm:
		return template.Form, true
	}
	return template.Text, mediaType == ContentTypeText
}

func configureCustom(c *Contract, s Settings) error {
	c.Method, c.ContentType, c.successStatuses = cmp.Or(s.Method, c.Method), cmp.Or(s.ContentType, c.ContentType), s.SuccessStatuses
	if c.ContentType == ContentTypeText { // whose default charset is US-ASCII
		c.ContentType += "; charset=utf-8"
	}
	syntax, _ := GetSyntax(c.ContentType)
	eventSource, batchSource := s.Template, s.Template
	if s.Template == "" && syntax == template.JSON {
		eventSource, batchSource = defaultEventBody, defaultBatchBody
	}
	eventTemplate, err := template.Parse(eventSource, syntax, s.Secrets)
	batchTemplate := eventTemplate
	if batchSource != eventSource {
		batchTemplate, err = template.Parse(batchSource, syntax, nil)
	}
	c.render = func(m Message) ([]byte, error) {
		if m.Batch != nil {
			return batchTemplate.Render(m.listEvents())
		}
		return eventTemplate.Render(m.listEvents())
	}
	return err
}

func classifyCustomStatus(status int) Verdict {
	switch {
	case status == http.StatusGone:
		return Gone
	case status/100 == 4 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests:
		return Final
	}
	return Retry
}
