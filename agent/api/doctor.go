package api

import "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"

// Doctor examines the cluster.
func (c *Client) Doctor() musterv1connect.DoctorServiceClient {
	return musterv1connect.NewDoctorServiceClient(c.http, BaseURL, Options()...)
}

// UserCertificates renews the caller's certificate.
func (c *Client) UserCertificates() musterv1connect.UserCertificateServiceClient {
	return musterv1connect.NewUserCertificateServiceClient(c.http, BaseURL, Options()...)
}
