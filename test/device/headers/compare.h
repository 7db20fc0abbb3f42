// Compares our declarations with a vendor's, as it is compiled. C++ can take a prototype apart.
#ifndef COMPARE_H
#define COMPARE_H

#include <cstddef>
#include <cstdint>
#include <type_traits>

// What our declarations need of runtimes.h, which is C alone.
#define OMH_RUNTIMES_H
#define OMH_CALL_POINTER(name, parameters) int(*name) parameters;
#define OMH_GPUS_MAX 1

template <class Ours, class Theirs> constexpr bool is_alike();

template <class Result, class... Ours, class TheirResult, class... Theirs>
constexpr bool is_same_call(Result (*)(Ours...), TheirResult (*)(Theirs...))
{
	if constexpr (sizeof...(Ours) != sizeof...(Theirs))
		return false;
	else
		return is_alike<Result, TheirResult>() && (is_alike<Ours, Theirs>() && ...);
}

// Our one descriptor stands for several of Level Zero's, and is at least as long as each.
template <class Ours> constexpr bool may_be_longer = false;
template <class Ours> constexpr bool is_size_tagged = false;

// Whether both are passed in the same way, and what both point to has the same size.
template <class Ours, class Theirs> constexpr bool is_alike()
{
	using OurTarget = std::remove_cv_t<std::remove_pointer_t<Ours>>;
	using TheirTarget = std::remove_cv_t<std::remove_pointer_t<Theirs>>;

	if constexpr (std::is_void_v<Ours> || std::is_void_v<Theirs>)
		return std::is_same_v<Ours, Theirs>;
	else if constexpr (sizeof(Ours) != sizeof(Theirs) || std::is_floating_point_v<Theirs>)
		return false;
	else if constexpr (!std::is_pointer_v<Ours>)
		return !std::is_pointer_v<Theirs> &&
		       std::is_class_v<Ours> == std::is_class_v<Theirs>;
	else if constexpr (std::is_void_v<OurTarget>) // an address, or a handle of one word
		return true;
	else if constexpr (!std::is_pointer_v<Theirs> || std::is_void_v<TheirTarget>)
		return false;
	else if constexpr (std::is_function_v<OurTarget>)
		return is_same_call(Ours{}, Theirs{});
	else if constexpr (may_be_longer<OurTarget>)
		return sizeof(OurTarget) >= sizeof(TheirTarget);
	else if constexpr (is_size_tagged<OurTarget>)
		return sizeof(OurTarget) <= sizeof(TheirTarget);
	else
		return sizeof(OurTarget) == sizeof(TheirTarget);
}

#define CONSTANT(ours, theirs)                                                                     \
	static_assert((uint64_t)(ours) == (uint64_t)(theirs), #ours " differs")
#define SIZE(ours, theirs) static_assert(sizeof(ours) == sizeof(theirs), "the size of " #ours)
#define FIELD(ours, field, theirs, their_field)                                                    \
	static_assert(offsetof(ours, field) == offsetof(theirs, their_field) &&                    \
			      sizeof(ours::field) == sizeof(((theirs *)0)->their_field),           \
		      "the place of " #ours "." #field)
#define CALL(name, parameters)                                                                     \
	static_assert(is_same_call((int(*) parameters)0, (decltype(&name))0), "the type of " #name);

#endif
