package receivers

import (
	"crypto/tls"
	"regexp"
	"strings"
	"time"

	"postern/models"
	"postern/models/audit"
)

const (
	certificateField     = "client_certificate"
	maxCertificateLength = 32 << 10
)

var (
	pemBoundary = regexp.MustCompile(`\s*(-----(BEGIN|END) [A-Z0-9 ]+-----)\s*`)
	pemKeyStart = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----`)
)

// normalizePEM puts each boundary on its own line, which repairs text that was indented, joined without a line
// break, or copied from a JSON string.
func normalizePEM(text string) string {
	text = strings.NewReplacer("\r", "", `\r`, "", `\n`, "\n", "\ufeff", "").Replace(text)
	return models.TrimInvisible(pemBoundary.ReplaceAllString(text, "\n$1\n"))
}

// parseCertificate reads a chain and its key, in either order. Its errors never quote pemText.
func parseCertificate(pemText string) (*tls.Certificate, error) {
	switch {
	case !strings.Contains(pemText, "-----BEGIN CERTIFICATE-----"):
		return nil, models.InvalidField(certificateField, "certificate_missing", "There is no certificate in PEM format, which starts with -----BEGIN CERTIFICATE-----.")
	case !pemKeyStart.MatchString(pemText):
		return nil, models.InvalidField(certificateField, "certificate_key_missing", "The private key is missing. Add it after the certificate, in PEM format.")
	case strings.Contains(pemText, "BEGIN ENCRYPTED PRIVATE KEY"), strings.Contains(pemText, "Proc-Type: 4,ENCRYPTED"):
		return nil, models.InvalidField(certificateField, "certificate_key_encrypted", "The private key has a passphrase. Remove it with: openssl pkey -in key.pem")
	}
	certificate, err := tls.X509KeyPair([]byte(pemText), []byte(pemText))
	switch {
	case err == nil:
		return &certificate, nil
	case strings.Contains(err.Error(), "does not match"): // crypto/tls has no error type for this
		return nil, models.InvalidField(certificateField, "certificate_key_mismatch", "The private key does not belong to the first certificate. Put the client's certificate before those of its authorities.")
	}
	return nil, models.InvalidField(certificateField, "certificate_invalid", "The certificate or its key is incomplete or corrupt. Copy both again, with their BEGIN and END lines.")
}

// validateCertificate checks the client certificate, and sets ClientCertificateInfo if it differs from previousPEM.
// A stored certificate that has since expired does not prevent other edits.
func (d *draft) validateCertificate(previousPEM string) error {
	switch {
	case d.CertificatePEM == "":
		d.ClientCertificateInfo = models.ClientCertificateInfo{}
		return nil
	case d.IsPolling(), strings.HasPrefix(d.fullURL, "http://"):
		return models.InvalidField(certificateField, "certificate_needs_https", "A client certificate needs a URL that starts with https://.")
	case d.CertificatePEM == previousPEM:
		return nil
	}
	if err := models.CheckText(certificateField, d.CertificatePEM, maxCertificateLength); err != nil {
		return err
	}
	certificate, err := parseCertificate(d.CertificatePEM)
	if err != nil {
		return err
	}
	leaf := certificate.Leaf
	if time.Now().After(leaf.NotAfter) {
		return models.InvalidField(certificateField, "certificate_expired", "The certificate expired on %s.", leaf.NotAfter.Format(time.DateOnly))
	}
	d.ClientCertificateInfo = models.ClientCertificateInfo{
		ClientCertificate:          models.Masked,
		ClientCertificateSubject:   strings.ToValidUTF8(strings.ReplaceAll(leaf.Subject.String(), "\x00", ""), ""),
		ClientCertificateExpiresAt: &leaf.NotAfter,
	}
	return nil
}

func compareCertificates(a, b draft) audit.AuditChange {
	format := func(d draft) string {
		if d.ClientCertificateExpiresAt == nil {
			return ""
		}
		return d.ClientCertificateSubject + ", expires " + d.ClientCertificateExpiresAt.UTC().Format(time.DateOnly)
	}
	return audit.CompareRedacted(certificateField, format(a), format(b), a.CertificatePEM != b.CertificatePEM)
}
