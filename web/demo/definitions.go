package demo

import (
	"slices"

	"postern/models"
	"postern/models/contract"
)

// The paths distinguish the demo's receivers from user-added loopback receivers.
const (
	endpointPath  = "/postern-demo"
	chatPath      = endpointPath + "/chat"
	buildHookPath = endpointPath + "/build"
)

// receiverDefinition has the settings that a receiver is created with. Later runs keep the user's edits of them.
type receiverDefinition struct {
	path     string
	contract *contract.Contract
	input    models.ReceiverInput
}

var receiverDefinitions = []receiverDefinition{
	{buildHookPath, contract.Custom, models.ReceiverInput{
		Description: new("Build hook"),
		Events:      &[]string{"content.*"},
		Template:    new(`{"reason": "{{count}} changes", "events": {{events[*].event}}}`),
		// The quiet period exceeds steadyInterval, so that consecutive samples share a batch.
		Batch: models.NewNullable(&models.Batch{QuietSeconds: steadyInterval.Seconds() + 1, MaxWaitSeconds: 20}),
	}},
	{chatPath, contract.Slack, models.ReceiverInput{
		Description: new("Chat channel"),
		Events:      &[]string{"content.published", "content.unpublished"},
		Template:    new("The {{data.model}} *{{data.instance_id}}* is now {{data.state}}."),
	}},
	{endpointPath, contract.Deewan, models.ReceiverInput{
		Description: new("Flaky endpoint"),
		Retry:       &models.RetryInput{Attempts: new(maxAttempts), BaseSeconds: new(2.0), CapSeconds: new(4.0)},
	}},
}

func isDemoPath(path string) bool {
	return slices.ContainsFunc(receiverDefinitions, func(definition receiverDefinition) bool { return definition.path == path })
}
