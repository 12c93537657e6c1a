package web

import (
	"cmp"
	"encoding/json/jsontext"
	"net/http"

	"postern/models"
	"postern/models/contract"
	"postern/models/receivers"
	"postern/views"
	"postern/web/curl"
)

// downloadDeliveryBody sends an attachment, so that a browser neither interprets nor lays out the body.
func (s *server) downloadDeliveryBody(r *request) error {
	delivery, err := r.loadDeliveryDetail(r.Param("id"))
	if err != nil {
		return err
	}
	extension := ".txt"
	if jsontext.Value(delivery.Body).IsValid() {
		extension = ".json"
	}
	r.Response().Header().Set("Content-Disposition", `attachment; filename="`+delivery.ID.String()+extension+`"`)
	return r.Blob(http.StatusOK, "application/octet-stream", []byte(delivery.Body))
}

// showCurlCommand signs the delivery now, since a receiver rejects the timestamp of a recorded attempt.
func (s *server) showCurlCommand(r *request) error {
	delivery, err := r.loadDeliveryDetail(r.Param("id"))
	if err != nil {
		return err
	}
	if !views.CanCopyAsCurl(delivery) {
		return models.NewError(models.Conflict, "curl_unavailable", "This delivery cannot be written as a curl command.")
	}
	target, err := s.Store.Receivers.GetTarget(r.ctx, r.site, delivery.ReceiverID)
	if err != nil {
		return err
	}
	return r.String(http.StatusOK, buildCurlRequest(target, delivery.Message, delivery.Body).FormatCommand())
}

// buildCurlRequest leaves out the values of extra headers, which even an admin may not read.
func buildCurlRequest(target *receivers.Target, message contract.Message, body string) curl.Request {
	now := models.GetDatabaseTime()
	request := curl.Request{Method: cmp.Or(target.Protocol.Method, http.MethodPost), URL: target.Address.String(), Body: body, UsesClientCertificate: target.TLSCertificate != nil}
	request.Headers = append(target.Protocol.Headers(message, []byte(body), target.Keys(now), now),
		contract.Header{Name: "Content-Type", Value: cmp.Or(target.Protocol.ContentType, "application/json")}, contract.Header{Name: "User-Agent", Value: "Postern"})
	for _, header := range target.ExtraHeaders {
		request.SecretHeaderNames = append(request.SecretHeaderNames, header.Name)
	}
	if target.OAuth2 != nil {
		request.SecretHeaderNames = append(request.SecretHeaderNames, "Authorization")
	}
	return request
}
