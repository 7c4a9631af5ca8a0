package agent

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/ipfs/go-cid"
	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/api"
	"zing/agent/publish"
	"zing/descriptors/repository"
	"zing/descriptors/repository/remote"
)

// openExchange reads and fetches nothing.
func (a *agent) openExchange() {
	a.catalogue = &repository.Store{Dir: a.home.Repositories(), Descriptors: a.home.Descriptors(), Library: a.library, NameOf: a.nameOf}
	a.exchange = &publish.Exchange{Store: a.catalogue, Membership: a.membership, Node: a.node, Blobs: a.blobs, Scratch: a.home.Scratch(), Log: a.log}
}

func (a *agent) nameOf(id string) string {
	decoded, _ := peer.Decode(id) // An id that doesn't decode has no name.
	return a.membership.Name(decoded)
}

func (a *agent) descriptorRoutes(mux *http.ServeMux) {
	handleOwn(a, mux, api.Repositories, a.repositories)
	handleOwn(a, mux, api.AddRepository, a.fetchRepository)
	handleOwn(a, mux, api.ForgetRepository, action(a.catalogue.Forget))
	handleOwn(a, mux, api.SearchDescriptors, a.searchDescriptors)
	handleOwn(a, mux, api.ReviewDescriptor, a.reviewDescriptor)
	handleOwn(a, mux, api.InstallDescriptor, func(_ context.Context, choice repository.Choice) (repository.Entry, error) {
		defer a.exchange.Advertise()
		return a.catalogue.Install(choice)
	})
	handleOwn(a, mux, api.RemoveDescriptor, action(func(name string) error {
		defer a.exchange.Advertise()
		return a.catalogue.Remove(name)
	}))
	handleOwn(a, mux, api.DescriptorOffers, func(context.Context, api.Nothing) ([]repository.Entry, error) { return a.catalogue.Offers() })
	handleOwn(a, mux, api.PublishDescriptor, a.exchange.Publish)
	handleOwn(a, mux, api.TrustAuthor, a.trustAuthor)
}

func (a *agent) repositories(context.Context, api.Nothing) ([]repository.Origin, error) {
	added, err := a.catalogue.Repositories()
	for i := range added {
		added[i].Location = repository.Redact(added[i].Location)
	}
	return added, err
}

func (a *agent) fetchRepository(ctx context.Context, wanted repository.Origin) (repository.Origin, error) {
	files, commit, err := remote.Fetch(ctx, wanted.Location, a.home.Scratch())
	if err != nil {
		return repository.Origin{}, err
	}
	fetched := repository.Origin{Name: cmp.Or(wanted.Name, remote.Name(wanted.Location)), Location: wanted.Location, Commit: commit}
	err = a.catalogue.Keep(fetched, files)
	fetched.Location = repository.Redact(fetched.Location)
	return fetched, err
}

func (a *agent) searchDescriptors(ctx context.Context, query api.DescriptorQuery) (found api.DescriptorCatalogue, err error) {
	var problems []error
	if query.Fetch {
		added, err := a.catalogue.Repositories()
		if err != nil {
			return found, err
		}
		for _, known := range added {
			if _, err := a.fetchRepository(ctx, known); err != nil {
				problems = append(problems, err)
			}
		}
	}
	if query.Ask {
		problems = append(problems, a.exchange.Refresh(ctx)...)
	}
	for _, problem := range problems {
		found.Problems = append(found.Problems, problem.Error())
	}
	found.Entries, err = a.catalogue.Search(query.Words)
	return found, err
}

// reviewDescriptor asks the circles for what is not on offer here yet.
func (a *agent) reviewDescriptor(ctx context.Context, choice repository.Choice) (repository.Review, error) {
	review, err := a.catalogue.Review(choice)
	if !errors.Is(err, repository.ErrUnknown) {
		return review, err
	}
	var problems []error
	if _, err := cid.Decode(choice.Name); err != nil {
		problems = a.exchange.Refresh(ctx)
	} else if err := a.exchange.Find(ctx, choice.Name); err != nil {
		return review, err
	}
	if review, err = a.catalogue.Review(choice); err != nil {
		err = errors.Join(err, errors.Join(problems...))
	}
	return review, err
}

func (a *agent) trustAuthor(_ context.Context, trust api.Trust) (authors []api.Author, err error) {
	trusted, err := a.catalogue.Trusted()
	if err == nil && trust.Member != "" {
		// A machine that has left the circle can still be named by its id.
		id := trust.Member
		if !slices.Contains(trusted, id) {
			member, err := a.membership.FindMember(trust.Member)
			if err != nil {
				return nil, err
			}
			id = member.String()
		}
		if err = a.catalogue.Trust(id, trust.Trusted); err == nil {
			trusted, err = a.catalogue.Trusted()
		}
	}
	for _, id := range trusted {
		authors = append(authors, api.Author{ID: id, Name: a.nameOf(id)})
	}
	return authors, err
}
