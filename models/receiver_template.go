package models

import "postern/models/contract"

// GetContractSettings returns the argument of Contract.Configure. secrets has the values of r.TemplateSecrets, plain or masked.
func (r Receiver) GetContractSettings(secrets map[string]string) contract.Settings {
	return contract.Settings{
		Template: r.Template, Method: r.Method, ContentType: r.ContentType, SuccessStatuses: r.SuccessStatuses, Secrets: secrets, Recipient: r.Recipient,
	}
}
