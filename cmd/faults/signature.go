package main

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"uuid"
)

func (s *recordingReceiver) getSecret() string {
	if s.contract == "standard" || s.contract == "custom" {
		return "whsec_" + base64.StdEncoding.EncodeToString(s.key)
	}
	return string(s.key)
}

// verifySignature uses none of Postern's code. It also returns the event's or batch's id, if the contract sends it.
func (s *recordingReceiver) verifySignature(header http.Header, body []byte) (id uuid.UUID, valid bool) {
	sign := func(prefix string) []byte {
		mac := hmac.New(sha256.New, s.key)
		mac.Write([]byte(prefix))
		mac.Write(body)
		return mac.Sum(nil)
	}
	switch s.contract {
	case "nextpdf":
		mac := sign(header.Get("X-NextPDF-Timestamp") + ".")
		return uuid.Nil(), header.Get("X-NextPDF-Signature") == "sha256="+hex.EncodeToString(mac)
	case "standard", "custom":
		id, err := uuid.Parse(header.Get("Webhook-Id"))
		mac := sign(header.Get("Webhook-Id") + "." + header.Get("Webhook-Timestamp") + ".")
		return id, err == nil && header.Get("Webhook-Signature") == "v1,"+base64.StdEncoding.EncodeToString(mac)
	default:
		text, _, _ := bytes.Cut(bytes.TrimPrefix(body, []byte(`{"id":"`)), []byte(`"`))
		id, err := uuid.Parse(string(text))
		return id, err == nil && header.Get("X-Deewan-Signature") == "sha256="+hex.EncodeToString(sign(""))
	}
}
