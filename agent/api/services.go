package api

import "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"

// Adoptions turns instances that are already running in a cloud into machines.
func (c *Client) Adoptions() musterv1connect.AdoptionServiceClient {
	return musterv1connect.NewAdoptionServiceClient(c.http, BaseURL, Options()...)
}

// Agent is the service for machines' agents.
func (c *Client) Agent() musterv1connect.AgentServiceClient {
	return musterv1connect.NewAgentServiceClient(c.http, BaseURL, Options()...)
}

// Applications manages a model's applications and units.
func (c *Client) Applications() musterv1connect.ApplicationServiceClient {
	return musterv1connect.NewApplicationServiceClient(c.http, BaseURL, Options()...)
}

// Changes says what has changed, for a client that keeps a view of the cluster.
func (c *Client) Changes() musterv1connect.ChangeServiceClient {
	return musterv1connect.NewChangeServiceClient(c.http, BaseURL, Options()...)
}

// Cloud manages what the cluster knows of its cloud.
func (c *Client) Cloud() musterv1connect.CloudServiceClient {
	return musterv1connect.NewCloudServiceClient(c.http, BaseURL, Options()...)
}

// Containers is the service for the agents of machines that host containers.
func (c *Client) Containers() musterv1connect.ContainerServiceClient {
	return musterv1connect.NewContainerServiceClient(c.http, BaseURL, Options()...)
}

// Controller manages the cluster.
func (c *Client) Controller() musterv1connect.ControllerServiceClient {
	return musterv1connect.NewControllerServiceClient(c.http, BaseURL, Options()...)
}

// Damage is the service with which a controller's agent reports on its replica.
func (c *Client) Damage() musterv1connect.DamageServiceClient {
	return musterv1connect.NewDamageServiceClient(c.http, BaseURL, Options()...)
}

// Bundles deploys several applications at once, and exports a model's.
func (c *Client) Bundles() musterv1connect.BundleServiceClient {
	return musterv1connect.NewBundleServiceClient(c.http, BaseURL, Options()...)
}

// Declarations makes a model match a description of it.
func (c *Client) Declarations() musterv1connect.DeclarationServiceClient {
	return musterv1connect.NewDeclarationServiceClient(c.http, BaseURL, Options()...)
}

// Doctor checks the cluster for problems.
func (c *Client) Doctor() musterv1connect.DoctorServiceClient {
	return musterv1connect.NewDoctorServiceClient(c.http, BaseURL, Options()...)
}

// Errands is the agents' side of Remote: they fetch its requests, and send the results.
func (c *Client) Errands() musterv1connect.ErrandServiceClient {
	return musterv1connect.NewErrandServiceClient(c.http, BaseURL, Options()...)
}

// History reads the audit log and machines' past statuses.
func (c *Client) History() musterv1connect.HistoryServiceClient {
	return musterv1connect.NewHistoryServiceClient(c.http, BaseURL, Options()...)
}

// Hosts turns hosts that are reached by SSH into machines.
func (c *Client) Hosts() musterv1connect.HostServiceClient {
	return musterv1connect.NewHostServiceClient(c.http, BaseURL, Options()...)
}

// Logs reads agents' logs.
func (c *Client) Logs() musterv1connect.LogServiceClient {
	return musterv1connect.NewLogServiceClient(c.http, BaseURL, Options()...)
}

// Machines manages the machines of a model.
func (c *Client) Machines() musterv1connect.MachineServiceClient {
	return musterv1connect.NewMachineServiceClient(c.http, BaseURL, Options()...)
}

// Maintenance prepares the cluster for a controller to be taken down.
func (c *Client) Maintenance() musterv1connect.MaintenanceServiceClient {
	return musterv1connect.NewMaintenanceServiceClient(c.http, BaseURL, Options()...)
}

// ModelManager makes, lists and destroys models.
func (c *Client) ModelManager() musterv1connect.ModelManagerServiceClient {
	return musterv1connect.NewModelManagerServiceClient(c.http, BaseURL, Options()...)
}

// Models manages models.
func (c *Client) Models() musterv1connect.ModelServiceClient {
	return musterv1connect.NewModelServiceClient(c.http, BaseURL, Options()...)
}

// Locks guards machines against being wiped.
func (c *Client) Locks() musterv1connect.LockServiceClient {
	return musterv1connect.NewLockServiceClient(c.http, BaseURL, Options()...)
}

// Quarantine keeps bad nodes from being taken.
func (c *Client) Quarantine() musterv1connect.QuarantineServiceClient {
	return musterv1connect.NewQuarantineServiceClient(c.http, BaseURL, Options()...)
}

// Plugins lists the cluster's provider plugins.
func (c *Client) Plugins() musterv1connect.PluginServiceClient {
	return musterv1connect.NewPluginServiceClient(c.http, BaseURL, Options()...)
}

// Relations relates a model's applications.
func (c *Client) Relations() musterv1connect.RelationServiceClient {
	return musterv1connect.NewRelationServiceClient(c.http, BaseURL, Options()...)
}

// Remote runs commands on machines, and reads their agents' reports.
func (c *Client) Remote() musterv1connect.RemoteServiceClient {
	return musterv1connect.NewRemoteServiceClient(c.http, BaseURL, Options()...)
}

// SSH manages the keys and addresses for logging in to machines. For its Tunnel, use [Client.Tunnel].
func (c *Client) SSH() musterv1connect.SSHServiceClient {
	return musterv1connect.NewSSHServiceClient(c.http, BaseURL, Options()...)
}

// Operations runs actions, and shows and cancels operations.
func (c *Client) Operations() musterv1connect.OperationServiceClient {
	return musterv1connect.NewOperationServiceClient(c.http, BaseURL, Options()...)
}

// Secrets shows a model's secrets, and changes those that users own.
func (c *Client) Secrets() musterv1connect.SecretServiceClient {
	return musterv1connect.NewSecretServiceClient(c.http, BaseURL, Options()...)
}

// Units is the service for the agents of machines that have units.
func (c *Client) Units() musterv1connect.UnitServiceClient {
	return musterv1connect.NewUnitServiceClient(c.http, BaseURL, Options()...)
}

// Upgrades moves the cluster from one release to another.
func (c *Client) Upgrades() musterv1connect.UpgradeServiceClient {
	return musterv1connect.NewUpgradeServiceClient(c.http, BaseURL, Options()...)
}

// UserCertificates renews the caller's certificate.
func (c *Client) UserCertificates() musterv1connect.UserCertificateServiceClient {
	return musterv1connect.NewUserCertificateServiceClient(c.http, BaseURL, Options()...)
}

// Users manages who may call the API.
func (c *Client) Users() musterv1connect.UserServiceClient {
	return musterv1connect.NewUserServiceClient(c.http, BaseURL, Options()...)
}
