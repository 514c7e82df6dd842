package store

import (
	"database/sql"
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
)

// Reader is one consistent view of the state. A method that looks for one
// record fails with a NotFound refusal if there is none.
type Reader struct {
	sql *transaction
}

// singleton names a record of which there is only one.
type singleton string

const (
	indexRecord       singleton = "index"
	sharedIndexRecord singleton = "shared-index"
	clusterRecord     singleton = "cluster"
	secretsRecord     singleton = "secrets"
	membershipRecord  singleton = "membership"
)

// each calls visit for each row of a query.
func (r Reader) each(visit func(*sql.Rows) error, query string, args ...any) error {
	rows, err := r.sql.Query(query, args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return r.sql.fail(err)
		}
	}
	return r.sql.fail(rows.Err())
}

// into is the visit for a query of at most one row.
func into(columns ...any) func(*sql.Rows) error {
	return func(rows *sql.Rows) error { return rows.Scan(columns...) }
}

// records decodes the one column of each row of a query.
func records[T any](r Reader, query string, args ...any) ([]T, error) {
	var encoded []string
	err := r.each(func(rows *sql.Rows) error {
		encoded = append(encoded, "")
		return rows.Scan(&encoded[len(encoded)-1])
	}, query, args...)
	if err != nil || len(encoded) == 0 {
		return nil, err
	}
	values := make([]T, len(encoded))
	return values, r.sql.fail(unmarshalAll(encoded, values))
}

// record is records for one row. If there is none it returns missing, which may be nil.
func record[T any](r Reader, missing error, query string, args ...any) (T, error) {
	values, err := records[T](r, query, args...)
	if err == nil && len(values) > 0 {
		return values[0], nil
	}
	if err == nil {
		err = missing
	}
	return *new(T), err
}

func (r Reader) exists(query string, args ...any) (bool, error) {
	found := false
	err := r.each(func(*sql.Rows) error { found = true; return nil }, query, args...)
	return found, err
}

func readSingleton[T any](r Reader, name singleton) (T, error) {
	return record[T](r, nil, `SELECT record FROM singleton WHERE name = ?`, name)
}

// Index returns the last entry that this view includes.
func (r Reader) Index() (uint64, error) { return readSingleton[uint64](r, indexRecord) }

// SharedIndex returns the last entry that changed the controllers, or the cluster's
// record, clouds, models, users or binaries. Views with the same index agree on all of those.
func (r Reader) SharedIndex() (uint64, error) { return readSingleton[uint64](r, sharedIndexRecord) }

// Cluster is zero on a new replica that has yet to receive the log.
func (r Reader) Cluster() (domain.Cluster, error) {
	return readSingleton[domain.Cluster](r, clusterRecord)
}

// Secrets returns the cluster's keys.
func (r Reader) Secrets() (domain.Secrets, error) {
	return readSingleton[domain.Secrets](r, secretsRecord)
}

// Membership returns raft's committed configuration.
func (r Reader) Membership() (domain.Membership, error) {
	return readSingleton[domain.Membership](r, membershipRecord)
}

// Retired reports whether a member id has been revoked.
func (r Reader) Retired(member domain.MemberID) (bool, error) {
	return r.exists(`SELECT 1 FROM retired_member WHERE id = ?`, member)
}

// Controllers returns the controller machines, with raft's configuration.
func (r Reader) Controllers() (controllers domain.Controllers, err error) {
	if controllers.Cluster, err = r.Cluster(); err != nil {
		return controllers, err
	}
	if controllers.Membership, err = r.Membership(); err != nil {
		return controllers, err
	}
	machines, err := r.machines(`SELECT record FROM machine WHERE controller = 1`)
	if err != nil {
		return controllers, err
	}
	for _, machine := range machines {
		attempt, err := r.attemptOrZero(machine.Claim)
		if err != nil {
			return controllers, err
		}
		controllers.Machines = append(controllers.Machines, domain.Controller{Machine: machine, Attempt: attempt})
	}
	return controllers, nil
}

// Model finds a model by its UUID.
func (r Reader) Model(uuid domain.ModelUUID) (domain.Model, error) {
	return record[domain.Model](r, domain.NotFoundf("model %q not found", uuid), `SELECT record FROM model WHERE uuid = ?`, uuid)
}

// FindModel finds a model by its name or UUID.
func (r Reader) FindModel(name string) (domain.Model, error) {
	return record[domain.Model](r, domain.NotFoundf("model %q not found", name),
		`SELECT record FROM model WHERE name = ?1 OR uuid = ?1 ORDER BY name = ?1 DESC`, name)
}

// Models returns every model, by name.
func (r Reader) Models() ([]domain.Model, error) {
	return records[domain.Model](r, `SELECT record FROM model ORDER BY name`)
}

// Cloud finds a cloud.
func (r Reader) Cloud(name domain.CloudName) (domain.Cloud, error) {
	return record[domain.Cloud](r, domain.NotFoundf("cloud %q not found", name), `SELECT record FROM cloud WHERE name = ?`, name)
}

// Clouds returns every cloud, by name.
func (r Reader) Clouds() ([]domain.Cloud, error) {
	return records[domain.Cloud](r, `SELECT record FROM cloud ORDER BY name`)
}

// User finds a user.
func (r Reader) User(name domain.UserName) (domain.User, error) {
	return record[domain.User](r, domain.NotFoundf("user %q not found", name), `SELECT record FROM user WHERE name = ?`, name)
}

// Binaries returns every binary, by name and architecture.
func (r Reader) Binaries() ([]domain.Binary, error) {
	return records[domain.Binary](r, `SELECT record FROM binary ORDER BY name, arch`)
}

// Binary finds a binary.
func (r Reader) Binary(name domain.BinaryName, arch string) (domain.Binary, error) {
	return record[domain.Binary](r, domain.NotFoundf("the cluster has no %s for %s", name, arch),
		`SELECT record FROM binary WHERE name = ? AND arch = ?`, name, arch)
}

// Arches returns the architectures that the cluster has an agent for.
func (r Reader) Arches() ([]string, error) {
	return records[string](r, `SELECT json_quote(arch) FROM binary WHERE name = ? ORDER BY arch`, domain.AgentBinary)
}

// ModelContext is a model, with the cluster and the cloud that it is in.
type ModelContext struct {
	Cluster domain.Cluster
	Model   domain.Model
	Cloud   domain.Cloud
}

// ModelContext returns a model with its cluster and cloud.
func (r Reader) ModelContext(model domain.ModelUUID) (info ModelContext, err error) {
	if info.Cluster, err = r.Cluster(); err != nil {
		return info, err
	}
	if info.Model, err = r.Model(model); err != nil {
		return info, err
	}
	info.Cloud, err = r.Cloud(info.Model.Cloud)
	return info, err
}

func (r Reader) machines(query string, args ...any) ([]domain.Machine, error) {
	machines, err := records[domain.Machine](r, query, args...)
	slices.SortFunc(machines, func(a, b domain.Machine) int { return a.Key.Compare(b.Key) })
	return machines, err
}
