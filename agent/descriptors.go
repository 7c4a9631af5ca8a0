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
	service := descriptorService{a.catalogue, a.exchange}
	handleOwn(a, mux, api.Repositories, service.repositories)
	handleOwn(a, mux, api.AddRepository, service.fetchRepository)
	handleOwn(a, mux, api.ForgetRepository, action(a.catalogue.Forget))
	handleOwn(a, mux, api.SearchDescriptors, service.searchDescriptors)
	handleOwn(a, mux, api.ReviewDescriptor, service.reviewDescriptor)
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
	handleOwn(a, mux, api.TrustAuthor, service.trustAuthor)
}

// descriptorService answers the requests about repositories and the descriptors on offer.
type descriptorService struct {
	catalogue *repository.Store
	exchange  *publish.Exchange
}

func (d descriptorService) repositories(context.Context, api.Nothing) ([]repository.Origin, error) {
	added, err := d.catalogue.Repositories()
	for i := range added {
		added[i].Location = repository.Redact(added[i].Location)
	}
	return added, err
}

func (d descriptorService) fetchRepository(ctx context.Context, wanted repository.Origin) (repository.Origin, error) {
	files, commit, err := remote.Fetch(ctx, wanted.Location, d.exchange.Scratch)
	if err != nil {
		return repository.Origin{}, err
	}
	fetched := repository.Origin{Name: cmp.Or(wanted.Name, remote.Name(wanted.Location)), Location: wanted.Location, Commit: commit}
	err = d.catalogue.Keep(fetched, files)
	fetched.Location = repository.Redact(fetched.Location)
	return fetched, err
}

func (d descriptorService) searchDescriptors(ctx context.Context, query api.DescriptorQuery) (found api.DescriptorCatalogue, err error) {
	var problems []error
	if query.Fetch {
		added, err := d.catalogue.Repositories()
		if err != nil {
			return found, err
		}
		for _, known := range added {
			if _, err := d.fetchRepository(ctx, known); err != nil {
				problems = append(problems, err)
			}
		}
	}
	if query.Ask {
		problems = append(problems, d.exchange.Refresh(ctx)...)
	}
	for _, problem := range problems {
		found.Problems = append(found.Problems, problem.Error())
	}
	found.Entries, err = d.catalogue.Search(query.Words)
	return found, err
}

// reviewDescriptor asks the circles for what is not on offer here yet.
func (d descriptorService) reviewDescriptor(ctx context.Context, choice repository.Choice) (repository.Review, error) {
	review, err := d.catalogue.Review(choice)
	if !errors.Is(err, repository.ErrUnknown) {
		return review, err
	}
	var problems []error
	if _, err := cid.Decode(choice.Name); err != nil {
		problems = d.exchange.Refresh(ctx)
	} else if err := d.exchange.Find(ctx, choice.Name); err != nil {
		return review, err
	}
	if review, err = d.catalogue.Review(choice); err != nil {
		err = errors.Join(err, errors.Join(problems...))
	}
	return review, err
}

func (d descriptorService) trustAuthor(_ context.Context, trust api.Trust) (authors []api.Author, err error) {
	trusted, err := d.catalogue.Trusted()
	if err == nil && trust.Member != "" {
		// A machine that has left the circle can still be named by its id.
		id := trust.Member
		if !slices.Contains(trusted, id) {
			member, err := d.exchange.Membership.FindMember(trust.Member)
			if err != nil {
				return nil, err
			}
			id = member.String()
		}
		if err = d.catalogue.Trust(id, trust.Trusted); err == nil {
			trusted, err = d.catalogue.Trusted()
		}
	}
	for _, id := range trusted {
		authors = append(authors, api.Author{ID: id, Name: d.catalogue.NameOf(id)})
	}
	return authors, err
}
