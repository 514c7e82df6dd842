package store

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/sshkeys"
	"github.com/muster-ha/muster/plugins"
)

const (
	goldenKey                    = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g"
	prodModel   domain.ModelUUID = "prod-uuid"
	goldenCloud domain.CloudName = "site"
)

var (
	goldenBase        = plugins.Base{OS: "ubuntu", Channel: "24.04"}
	goldenDescription = plugins.Description{
		Type: "maas", APIVersion: 1, NamedHosts: true, Constraints: []string{"spaces", "mem", "zones"},
		Settings:    []plugins.Setting{{Key: "erase", Type: plugins.SettingBool, Default: "false", Choices: []string{"true", "false"}, Help: "Erase <disks> & more"}},
		Credentials: []plugins.CredentialSchema{{AuthType: "oauth1", Attributes: []plugins.CredentialAttribute{{Name: "key", Optional: true, File: true}}}},
	}
	goldenSpec = plugins.Cloud{
		Name: "site", Region: "default", Endpoint: "https://maas.example/MAAS", CACertificates: []string{"pem"}, SkipTLSVerify: true,
		Config: map[string]string{"a": "b"}, Credential: plugins.Credential{AuthType: "oauth1", Attributes: map[string]string{"key": "secret"}},
	}
)

// logWriter is a fixture that keeps the log that it applies.
type logWriter struct {
	*fixture
	log []byte
}

// writeGoldenLog plays a cluster's life, with every kind of command.
func writeGoldenLog(t *testing.T) []byte {
	w := &logWriter{fixture: emptyFixture(t)}
	w.found()
	w.settings()
	w.controllers()
	w.machines()
	w.containers()
	w.applications()
	w.secrets()
	w.bundles()
	w.relations()
	w.operations()
	w.rolling()
	w.labels()
	w.nodes()
	w.groups()
	w.power()
	w.users()
	w.grants()
	w.upgrade()
	w.recovery()
	w.restore()
	w.reprovisioning()
	w.rotation()
	operator(w, Destroy{})
	return w.log
}

func (w *logWriter) append(entry loggedEntry) Outcome {
	w.Helper()
	line, err := json.Marshal(entry)
	w.check(err)
	w.log, w.index = append(append(w.log, line...), '\n'), w.index+1
	outcomes, err := w.Apply([]Entry{{Index: w.index, Term: 1, Command: entry.Command, Members: entry.Members}})
	w.check(err)
	return outcomes[0]
}

func (w *logWriter) Propose(_ context.Context, envelope Envelope) (Outcome, error) {
	envelope.At = time.Date(2026, 1, 1, 0, 0, int(w.index), 123456789, time.FixedZone("", 3600))
	command, err := json.Marshal(envelope)
	return w.append(loggedEntry{Command: command}), err
}

func (w *logWriter) members(voters ...domain.MemberID) {
	var members []domain.Member
	for _, id := range voters {
		members = append(members, domain.Member{ID: id, Voter: true})
	}
	w.append(loggedEntry{Members: members})
}

func (w *logWriter) origin(user domain.UserName) Origin {
	return Origin{User: user, Request: domain.RequestID(fmt.Sprint("request-", w.index))}
}

// system logs a command of the cluster's own.
func system[R any](w *logWriter, command Command[R]) R {
	w.Helper()
	result, err := Do(w.Context(), w, command)
	w.check(err)
	return result
}

// operator logs a user's command.
func operator[R any](w *logWriter, command Command[R]) R {
	w.Helper()
	result, err := DoFor(w.Context(), w, w.origin(domain.AdminUser), command)
	w.check(err)
	return result
}

// mistake logs a user's command that is refused.
func mistake[R any](w *logWriter, command Command[R]) {
	w.Helper()
	if _, err := DoFor(w.Context(), w, w.origin(domain.AdminUser), command); !domain.IsRefusal(err) {
		w.Fatalf("%s: got %v, want a refusal", KindOf(command), err)
	}
}

func goldenNode(name string, number byte) plugins.Instance {
	return plugins.Instance{
		ID: plugins.InstanceID("id-" + name), Name: name, State: plugins.StateRunning, Message: "Deployed",
		Hardware: plugins.Hardware{Arch: "amd64", Cores: 4, MemMiB: 8192, RootDiskMiB: 65536, Tags: []string{"fast"}, Zone: "a"},
		Interfaces: []plugins.Interface{
			{Name: "eth0", MAC: "02:00:00:00:00:01", Space: "ha", Addresses: []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 1, number})}},
		},
	}
}

func inProd(id domain.MachineID) domain.MachineKey {
	return domain.MachineKey{Model: prodModel, ID: id}
}

func (w *logWriter) record(key domain.MachineKey) domain.Machine {
	return read(w.fixture, func(r Reader) (domain.Machine, error) { return r.Machine(key) })
}

// progress logs steps of one attempt, whose claim is named after its node.
func (w *logWriter) progress(key domain.MachineKey, node string, kinds ...domain.EventKind) plugins.Claim {
	w.Helper()
	instance := goldenNode(node, byte(w.index))
	for _, kind := range kinds {
		event := domain.Event{Kind: kind, Machine: key, Claim: plugins.Claim("claim-" + node), Round: w.record(key).Round}
		switch kind {
		case domain.EventClaimed:
			event.Candidate = plugins.Candidate{ID: string(instance.ID), Name: node, Create: key.ID.IsContainer(), Hardware: instance.Hardware}
		case domain.EventAcquired, domain.EventFound:
			event.Instance = instance
		case domain.EventFailed:
			event.Failure, event.Doubt = &domain.Failure{Kind: domain.DeployFailed, Message: "no disk"}, domain.Doubt{Release: true}
		case domain.EventBlocked:
			event.Claim, event.Failure, event.Final = "", &domain.Failure{Kind: domain.Paused, Message: "paused"}, true
		case domain.EventLingering:
			event.Note = "erasing"
		}
		system(w, Progress{event})
	}
	return plugins.Claim("claim-" + node)
}

func (w *logWriter) start(key domain.MachineKey, node string) plugins.Claim {
	w.Helper()
	claim := w.progress(key, node, domain.EventClaimed, domain.EventAcquired, domain.EventStarted)
	system(w, Join{Claim: claim, KeyDigest: "key"})
	w.report(claim, "1.0.0")
	return claim
}

func (w *logWriter) report(claim plugins.Claim, release string) {
	w.Helper()
	system(w, ReportStarted{Claim: claim, Agent: domain.Agent{Version: release, Hostname: strings.TrimPrefix(string(claim), "claim-"), Base: goldenBase}})
}

func (w *logWriter) found() {
	w.members("m0")
	system(w, Initialise{Role: domain.Role{Member: "m0"}, KeyDigest: "key", Seed: domain.Seed{
		Cluster:    domain.Cluster{UUID: "cluster", Name: "golden", Generation: 1, Version: "1.0.0"},
		Secrets:    domain.Secrets{CACert: "certificate", CAKey: "key", TokenKey: []byte("token"), SSHKey: "ssh"},
		Model:      domain.Model{UUID: fixtureModel, Name: domain.ControllerModelName},
		FirstModel: &domain.Model{UUID: "first-model", Name: "first", Config: config.Values{"authorized-keys": goldenKey}},
		Cloud:      domain.Cloud{Name: goldenCloud, Spec: goldenSpec, Description: goldenDescription},
		Admin:      domain.User{Name: domain.AdminUser, Access: domain.Superuser, Credentials: []domain.CredentialID{"first"}},
		Binaries: []domain.Binary{
			{Name: domain.AgentBinary, Arch: "amd64", SHA256: "agent", Size: 1}, {Name: domain.PluginBinary("lxd"), Arch: "amd64", SHA256: "lxd", Size: 2},
		},
		Machine: domain.Machine{Base: goldenBase, Constraints: parseConstraints(w.fixture, "mem=4G")},
		Attempt: domain.Attempt{Claim: "claim-c0", Instance: goldenNode("c0", 1)},
	}})
	w.report("claim-c0", "1.0.0")
}

func (w *logWriter) settings() {
	operator(w, SetSpaces{Cloud: goldenCloud, Spaces: []plugins.Space{
		{ID: "1", Name: "ha", Subnets: []plugins.Subnet{{ID: "2", CIDR: "127.0.1.0/24", VLANTag: 7, Zones: []string{"a"}}}}, {Name: "other"},
	}})
	operator(w, SetCredential{Cloud: goldenCloud, Credential: plugins.Credential{AuthType: "oauth1", Attributes: map[string]string{"key": "new"}}})
	operator(w, UpdateCloud{Cloud: goldenCloud, Endpoint: "https://me:pass@new.example/MAAS", CACertificates: []string{"new"}, Config: map[string]string{"a": "c"}})
	operator(w, AddPlugin{Type: "maas", Arch: "amd64", SHA256: "maas", Size: 3, Description: goldenDescription})
	operator(w, SetControllerConfig{ConfigChange: ConfigChange{Set: config.Values{"juju-ha-space": "ha", "audit-log-max-size": "1M"}}})
	mistake(w, SetControllerConfig{ConfigChange: ConfigChange{Set: config.Values{"juju-mgmt-space": "other"}}})
	operator(w, SetModelDefaults{ConfigChange: ConfigChange{Set: config.Values{"default-base": "ubuntu@22.04", "ssh-port": "2222"}}})
	operator(w, SetModelDefaults{ConfigChange: ConfigChange{Reset: []string{"ssh-port"}}})
	operator(w, AddModel{UUID: prodModel, Name: "prod", Config: config.Values{"default-space": "ha"}})
	mistake(w, AddModel{UUID: "other", Name: "prod"})
	operator(w, SetModelConfig{Model: prodModel, ConfigChange: ConfigChange{Set: config.Values{
		"apt-mirror": "http://user:password@mirror.example/token/ubuntu?key=secret", "cloudinit-userdata": "packages: [é]",
	}}})
	operator(w, SetConstraints{Model: prodModel, Constraints: parseConstraints(w.fixture, "cores=2 spaces=ha zones=a,b tags=fast,^old")})
	key, err := sshkeys.Parse(goldenKey + " laptop")
	w.check(err)
	operator(w, ChangeSSHKeys{Model: prodModel, Add: []sshkeys.Key{key}})
	operator(w, ChangeSSHKeys{Model: prodModel, Remove: []string{"laptop"}})
	operator(w, Audit{AuditAction: AuditAction{Action: "exec", Machines: []domain.MachineID{"0"}, Details: details("command", "uptime")}, Model: prodModel})
}

func (w *logWriter) controllers() {
	operator(w, EnableHA{Constraints: parseConstraints(w.fixture, "cores=4"), Placements: parsePlacements(w.fixture, "zone=a,c2")})
	for _, id := range []domain.MachineID{"1", "2"} {
		system(w, Enlist{Claim: w.start(keyOf(id), "c"+string(id)), Member: domain.MemberID("m" + id)})
	}
	w.members("m0", "m1", "m2")
	system(w, NoteControllers{Notes: map[domain.MachineID]string{"2": "unreachable"}})
	operator(w, StartMaintenance{Machine: "1", For: time.Hour})
	mistake(w, StartMaintenance{Machine: "2", For: time.Hour})
	system(w, AdvanceMaintenance{Machine: "1", Stamp: w.machine("1").Controller.Maintenance.Stamp, Spent: time.Minute, Clear: true})
	operator(w, EndMaintenance{Machine: "1"})
	replacement := system(w, OrderReplacement{For: "2"})
	system(w, Enlist{Claim: w.start(keyOf(replacement), "c3"), Member: "m3"})
	system(w, SettleReplacement{Replacement: replacement, TakeOver: true})
	w.members("m0", "m1", "m3")
	system(w, ReapController{Machine: keyOf("2")})
	system(w, ReportDamage{Claim: "claim-c1", Damage: &domain.Damage{
		Reason: "entry 7 fails its checksum", At: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), Outcome: domain.DamageSetAside, Folder: "damaged",
	}})
	system(w, Enlist{Claim: "claim-c1", Member: "m4"})
	w.members("m0", "m4", "m3")
	mistake(w, RemoveMachines{Model: fixtureModel, IDs: []domain.MachineID{"0", "1"}, Unreachable: []domain.MemberID{"m3"}})
}

func (w *logWriter) machines() {
	repeated := w.origin(domain.AdminUser)
	for range 2 {
		_, err := DoFor(w.Context(), w, repeated, AddMachines{Model: prodModel, Count: 3})
		w.check(err)
	}
	claim := w.start(inProd("0"), "p0")
	system(w, ReportHostKeys{Claim: claim, Keys: []string{goldenKey}})
	seen := goldenNode("p0", 200)
	seen.State, seen.Mark = plugins.StateStopped, plugins.Mark{Cluster: "cluster", Generation: 1, Claim: claim, Model: string(prodModel), Machine: "0"}
	system(w, RecordInstanceStates{Sightings: []domain.ObservedInstance{{Claim: claim}}})
	system(w, RecordInstanceStates{Sightings: []domain.ObservedInstance{{Claim: claim, Instance: &seen}}})

	w.progress(inProd("1"), "taken", domain.EventClaimed, domain.EventMissed)
	w.progress(inProd("1"), "bad", domain.EventClaimed, domain.EventAcquired, domain.EventFailed, domain.EventLingering,
		domain.EventReleased, domain.EventFound, domain.EventReleased, domain.EventSettled, domain.EventBlocked)
	operator(w, RetryProvisioning{Model: prodModel, IDs: []domain.MachineID{"0", "1"}, Constraints: parseConstraints(w.fixture, "mem=8G")})
	operator(w, RetryProvisioning{Model: prodModel, IDs: []domain.MachineID{"0"}})
	claim = w.start(inProd("1"), "p1")
	operator(w, RemoveMachines{Model: prodModel, IDs: []domain.MachineID{"1"}})
	system(w, MarkDead{Claim: claim})
	w.progress(inProd("1"), "p1", domain.EventAbandoned, domain.EventReleased, domain.EventRemoved)

	w.start(inProd("2"), "p2")
	operator(w, RemoveMachines{Model: prodModel, IDs: []domain.MachineID{"2"}, Force: true, KeepInstance: true})
	system(w, ReapMachines{Machines: []domain.MachineKey{inProd("2")}})
	w.progress(inProd("2"), "p2", domain.EventKept, domain.EventRemoved)

	adopted := operator(w, AdoptInstance{Model: prodModel, Instance: "id-old", Name: "old", Claim: "claim-old"})
	w.report(w.progress(adopted, "old", domain.EventAcquired), "1.0.0")
	operator(w, RemoveMachines{Model: prodModel, IDs: []domain.MachineID{adopted.ID}, Release: true})
	operator(w, AddHost{Model: prodModel, Target: "root@host.example:2222", HostKey: goldenKey, Description: plugins.Description{Type: "manual"}})

	web := declaration.Group{Label: "web", Count: 2, Base: goldenBase, Containers: []declaration.Group{{Label: "cache", Count: 1}}}
	operator(w, Declare{Model: prodModel, Declaration: declaration.Declaration{Controllers: 3, Machines: []declaration.Group{web}},
		Options: declaration.Options{Adopt: map[domain.MachineID]string{"0": "web"}}})
	web.Count = 1
	operator(w, Declare{Model: prodModel, Declaration: declaration.Declaration{Machines: []declaration.Group{web}}, Options: declaration.Options{
		Prune: true, Health: map[domain.MachineID]declaration.Health{"0": declaration.Unhealthy},
	}})

	operator(w, AddModel{UUID: "brief-uuid", Name: "brief"})
	operator(w, DestroyModel{Model: "brief-uuid", Force: true})
	system(w, ReapModel{Model: "brief-uuid"})
}

func (w *logWriter) containers() {
	added := operator(w, AddMachines{Model: prodModel, Count: 1, Placement: parsePlacements(w.fixture, "lxd")[0]})
	host := inProd(added.IDs[0])
	w.start(host, "host")
	w.start(inProd(added.IDs[1]), "guest")
	mistake(w, RemoveMachines{Model: prodModel, IDs: added.IDs[:1]})
	operator(w, RemoveMachines{Model: prodModel, IDs: added.IDs[:1], Force: true})
	system(w, ReapMachines{Machines: []domain.MachineKey{host}})
	system(w, GiveUpContainers{Host: host})
}

func (w *logWriter) users() {
	invitation := func(user domain.UserName, credential domain.CredentialID) domain.Invitation {
		return domain.Invitation{User: user, Credential: credential, Expires: time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)}
	}
	operator(w, AddUser{Invitation: invitation("ann", "one"), Access: domain.ReadOnly})
	operator(w, ResetUser{Invitation: invitation("ann", "two")})
	_, err := DoFor(w.Context(), w, w.origin("ann"), RegisterUser{User: "ann", Credential: "two", KeyDigest: "key"})
	w.check(err)
	operator(w, RescueAdmin{Invitation: invitation("bob", "three")})
	key, err := sshkeys.Parse(goldenKey + " shared")
	w.check(err)
	for _, owner := range []domain.UserName{"ann", "bob"} {
		operator(w, ChangeSSHKeys{Model: fixtureModel, Add: []sshkeys.Key{key}, For: owner})
	}
	operator(w, RemoveUser{User: "bob"})
	mistake(w, RemoveUser{User: domain.AdminUser})
}

func (w *logWriter) upgrade() {
	operator(w, OrderUpgrade{
		Version: "1.1.0", Format: Format, HealthTimeout: time.Minute, Descriptions: []plugins.Description{goldenDescription},
		Binaries: []domain.Binary{
			{Name: domain.AgentBinary, Arch: "amd64", SHA256: "agent-2", Size: 4}, {Name: domain.PluginBinary("maas"), Arch: "amd64", SHA256: "maas-2", Size: 5},
		},
	})
	system(w, AdvanceUpgrade{Round: 1, Progress: domain.UpgradeProgress{Turn: "1", Note: "restarting"}})
	system(w, ReportUpgradeFailure{Claim: "claim-c1", Failure: domain.UpgradeFailure{Version: "1.1.0", Round: 1, Reason: "it ended"}})
	for _, claim := range []plugins.Claim{"claim-c0", "claim-c1", "claim-c3"} {
		w.report(claim, "1.1.0")
	}
	system(w, AdvanceUpgrade{Round: 1})
	system(w, FinishUpgrade{Round: 1})
	operator(w, OrderModelUpgrade{Model: prodModel})
	system(w, PruneBinaries{})
}

// recovery settles first whatever it would hold: StartGeneration is applied once, to a
// copy, so a later release may hold more.
func (w *logWriter) recovery() {
	operator(w, DestroyModel{Model: prodModel, Force: true})
	for range 2 {
		for _, p := range read(w.fixture, func(r Reader) ([]domain.Provisioning, error) { return r.Provisionings(prodModel) }) {
			w.finishOff(p.Key)
		}
	}
	system(w, StartGeneration{Generation: 2, Member: "m5", Recovery: &Recovery{Claim: "claim-c0", Skip: 2}})
	late := goldenNode("late", 201)
	late.Mark = plugins.Mark{Cluster: "cluster", Generation: 1, Claim: "claim-late", Model: string(fixtureModel), Machine: "4"}
	operator(w, TakeBack{Cloud: goldenCloud, Instances: []plugins.Instance{late}})
	unanswered := keyOf(operator(w, AddMachines{Model: fixtureModel, Count: 1}).IDs[0])
	w.report(w.progress(unanswered, "unanswered", domain.EventClaimed), "1.1.0")
	system(w, Identify{Claim: "claim-unanswered", Instance: goldenNode("unanswered", 202)})
}

func (w *logWriter) restore() {
	held := keyOf(operator(w, AddMachines{Model: fixtureModel, Count: 1}).IDs[0])
	system(w, StartGeneration{Generation: 3, Member: "m6", Restoration: &Restoration{
		Machine: domain.Machine{Base: goldenBase}, Attempt: domain.Attempt{Claim: "claim-restored", Instance: goldenNode("restored", 203)},
		KeyDigest: "key", Skip: 2, Admin: "restored", Cloud: &goldenSpec,
	}})
	system(w, RecordLostAttempt{Machine: held, Claim: "claim-lost"})
	system(w, NoteKept{Claim: "claim-unanswered"})
	operator(w, EnableUser{User: "ann"})
}

// finishOff takes a dying machine as far as it can go.
func (w *logWriter) finishOff(key domain.MachineKey) {
	system(w, ReapMachines{Machines: []domain.MachineKey{key}})
	p := read(w.fixture, func(r Reader) (domain.Provisioning, error) { return r.Provisioning(key) })
	if p.Machine == nil || p.Machine.Life != domain.Dead {
		return
	}
	if attempt, found := p.Current(); found {
		w.progress(key, attempt.Instance.Name, domain.EventAbandoned, domain.EventReleased)
	}
	w.progress(key, "", domain.EventRemoved)
}
