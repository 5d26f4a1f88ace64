/*
 * boost.cpp
 *		Two Boost.Bloom filters, worked through their bulk operations.
 */
extern "C"
{
#include "boost.h"
}

#include <boost/bloom.hpp>

/* The keys are hashes already, so Boost is told not to mix them again. */
struct Identity
{
	using is_avalanching = std::true_type;

	uint64_t operator()(uint64_t hash) const
	{
		return hash;
	}
};

static void *given_memory;

/* Hands the filter the memory that the caller has made ready. */
template <typename T> struct Given
{
	using value_type = T;

	T *allocate(size_t) const
	{
		return static_cast<T *>(given_memory);
	}

	void deallocate(T *, size_t) const
	{
	}
};

template <typename Subfilter> struct Rival
{
	using Filter = boost::bloom::filter<uint64_t, 1, Subfilter, 0, Identity,
										Given<unsigned char>>;

	static Filter *filter;

	static void create(void *memory, uint64_t bytes)
	{
		given_memory = memory;
		filter = new Filter(8 * bytes);
	}

	static void add(const uint64_t *hashes, size_t n)
	{
		filter->insert(hashes, hashes + n);
	}

	static size_t count_found(const uint64_t *hashes, size_t n)
	{
		size_t found = 0;

		filter->may_contain(hashes, hashes + n,
							[&](uint64_t, bool answer) { found += answer; });
		return found;
	}

	static constexpr BoostFilter functions = {create, add, count_found};
};

template <typename Subfilter>
typename Rival<Subfilter>::Filter *Rival<Subfilter>::filter;

const BoostFilter boost_block =
	Rival<boost::bloom::block<uint64_t[8], 6>>::functions;
const BoostFilter boost_multiblock =
	Rival<boost::bloom::fast_multiblock64<7>>::functions;
