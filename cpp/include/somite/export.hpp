/* Marks the symbols that a shared library exports. somite.h includes this file too. */
#pragma once

#ifndef SOMITE_SHARED
#define SOMITE_API
#elif !defined(_WIN32)
#define SOMITE_API __attribute__((visibility("default")))
#elif defined(SOMITE_BUILDING)
#define SOMITE_API __declspec(dllexport)
#else
#define SOMITE_API __declspec(dllimport)
#endif
