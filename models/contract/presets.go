package contract

import (
	"net/http"

	"postern/models/message"
)

// TemplatePreset is a starting point for a custom receiver.
type TemplatePreset struct {
	Name           string
	Title, Summary message.Text
	// URLExample shows the form of the service's URL.
	URLExample                    string
	Method, ContentType, Template string
	// Headers are the extra headers that the service requires. The user supplies each empty value.
	Headers []Header
}

// ListTemplatePresets returns the presets.
func ListTemplatePresets() []TemplatePreset {
	return []TemplatePreset{
		{
			Name: "build_hook", Title: "Build hook", Summary: "Starts a build on Netlify, Vercel or Cloudflare Pages. Sends no event data.",
			URLExample: "https://api.netlify.com/build_hooks/HOOK_ID", Method: http.MethodPost, ContentType: ContentTypeJSON,
			Template: `{}`,
		},
		{
			Name: "github_dispatch", Title: "GitHub repository_dispatch", Summary: "Starts a GitHub Actions workflow. The token needs write access to the repository's contents.",
			URLExample: "https://api.github.com/repos/OWNER/REPO/dispatches", Method: http.MethodPost, ContentType: ContentTypeJSON,
			Headers: []Header{{"Authorization", ""}, {"Accept", "application/vnd.github+json"}},
			// GitHub allows ten top-level members in client_payload, so data is nested.
			Template: `{
  "event_type": "{{event}}",
  "client_payload": {"id": "{{id}}", "site": "{{site}}", "count": {{count}}, "data": {{data}}}
}`,
		},
		{
			Name: "cdn_purge", Title: "CDN purge", Summary: "Removes the url in each event's data from Cloudflare's cache.",
			URLExample: "https://api.cloudflare.com/client/v4/zones/ZONE_ID/purge_cache", Method: http.MethodPost, ContentType: ContentTypeJSON,
			Headers:  []Header{{"Authorization", ""}},
			Template: `{"files": {{events[*].data.url}}}`,
		},
		{
			Name: "cloudevents", Title: "CloudEvents", Summary: "A CloudEvents 1.0 event in structured mode.",
			URLExample: "https://example.com/events", Method: http.MethodPost, ContentType: "application/cloudevents+json",
			Template: `{
  "specversion": "1.0",
  "id": "{{id}}",
  "source": "/sites/{{site}}",
  "type": "{{event}}",
  "time": "{{occurred_at}}",
  "datacontenttype": "application/json",
  "data": {{data}}
}`,
		},
		{
			Name: "data", Title: "Data only", Summary: "The event's data, without an envelope.",
			URLExample: "https://example.com/hook", Method: http.MethodPost, ContentType: ContentTypeJSON,
			Template: `{{data}}`,
		},
	}
}
